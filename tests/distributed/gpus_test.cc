#include "fairtrain/distributed/launch/gpus.h"

#include <gmock/gmock.h>

namespace fairtrain::distributed {
namespace {

using ::testing::HasSubstr;

CudaSupport cuda13(int driver_version) {
  return {.driver_version = driver_version,
          .libtorch_version = 13000,
          .libtorch_architectures =
              "-gencode;arch=compute_75,code=sm_75;"
              "-gencode;arch=compute_86,code=sm_86;"
              "-gencode;arch=compute_100,code=sm_100"};
}

TEST(Gpus, MachineCodeServesLaterCardsOfItsGenerationOnly) {
  EXPECT_FALSE(incompatibility({.capability = 89}, cuda13(13000)));
  EXPECT_THAT(incompatibility({.capability = 120}, cuda13(13000)).value().what,
              HasSubstr("too new"));
}

TEST(Gpus, PtxServesEveryLaterCard) {
  CudaSupport cuda = cuda13(13000);
  cuda.libtorch_architectures += ";-gencode;arch=compute_100,code=compute_100";
  EXPECT_FALSE(incompatibility({.capability = 120}, cuda));
}

TEST(Gpus, AdvisesABuildThatHasKernelsForTheCard) {
  EXPECT_THAT(incompatibility({.capability = 61}, cuda13(13000)).value().fix, HasSubstr("cu126"));
  EXPECT_THAT(incompatibility({.capability = 100}, cuda13(12080)).value().fix, HasSubstr("cu128"));
  EXPECT_THAT(incompatibility({.capability = 86}, cuda13(11040)).value().fix,
              HasSubstr("update the driver"));
  EXPECT_THAT(incompatibility({.capability = 37}, cuda13(11040)).value().fix,
              HasSubstr("no current LibTorch"));
}

TEST(Gpus, AnyDriverOfTheSameMajorVersionWillDo) {
  EXPECT_FALSE(
      incompatibility({.capability = 80}, {.driver_version = 12020, .libtorch_version = 12060}));
}

}  // namespace
}  // namespace fairtrain::distributed
