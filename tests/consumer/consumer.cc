// consumer train CONFIG_DIR CONFIG_NAME [OVERRIDE...]
// consumer transcribe MODEL AUDIO [FLAG...]

#include <iostream>

#include "fairtrain/api/v1.h"

int main(int argc, char** argv) try {
  namespace ft = fairtrain::v1;
  const std::vector<std::string> rest(argv + 4, argv + argc);
  if (std::string(argv[1]) == "train") {
    const ft::Job job(argv[2], argv[3], rest);
    const int status = job.train();
    std::cout << ft::version() << '\n' << job.to_json() << '\n';
    std::cout << job.checkpoint_folder().string() << '\n';
    return status;
  }
  const ft::Transcript transcript = ft::Transcriber(argv[2], rest).transcribe(argv[3]);
  std::cout << transcript.text << '\n';
  for (const ft::Word& word : transcript.words) {
    std::cout << word.text << ' ' << word.start_seconds << ' ' << word.end_seconds << '\n';
  }
  return 0;
} catch (const fairtrain::v1::Error& error) {
  std::cerr << "caught " << error.what() << '\n';
  return error.exit_status();
}
