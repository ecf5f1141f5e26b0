#include "fairtrain/config/help.h"

#include <gmock/gmock.h>

namespace fairtrain::config {
namespace {

TEST(Help, ListsAGroupThatAPlugInHasAdded) {
  Declarations declarations;
  declarations.add({{.key = "teacher.path", .type = "text", .help = "The model to imitate."}});
  EXPECT_THAT(list_groups(declarations), ::testing::HasSubstr("\n  teacher "));
  EXPECT_THAT(option_reference(declarations), ::testing::HasSubstr("\n| `teacher.path` | text |"));
  EXPECT_THAT(explain(declarations, "teacher"), ::testing::HasSubstr("The model to imitate."));
}

}  // namespace
}  // namespace fairtrain::config
