// Against a stand-in for /proc, /sys and /dev, laid out as the drivers document them.
#include "config/detection.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/posix.h"
#include "config/pool_rules.h"
#include "scratch_folder.h"

namespace poold::config {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Detection : public ::testing::Test {
 protected:
  Detection() { forget_variables(); }
  ~Detection() override { forget_variables(); }

  static void forget_variables() {
    for (const char* name :
         {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
      unsetenv(name);
    }
  }

  void put(const std::string& path, const std::string& text = {}) const {
    std::filesystem::create_directories((root_.path / path).parent_path());
    write_file(root_.path / path, text);
  }

  void add_nvidia_gpu(int minor, bool has_device_file = true, const char* excluded = "No") const {
    put(fmt::format("proc/driver/nvidia/gpus/0000:{:02x}:00.0/information", 0x70 - minor),
        fmt::format("Model: \t\t NVIDIA L4\nBus Type: \t PCIe\nDevice Minor: \t {}\n"
                    "GPU Excluded:\t {}\n",
                    minor, excluded));
    if (has_device_file) put(fmt::format("dev/nvidia{}", minor));
  }

  void add_kfd_node(int node, int simd_count, bool has_device_file = true) const {
    put(fmt::format("sys/class/kfd/kfd/topology/nodes/{}/properties", node),
        fmt::format("cpu_cores_count 0\nsimd_count {}\ndrm_render_minor {}\n", simd_count,
                    127 + node));
    if (has_device_file) put(fmt::format("dev/dri/renderD{}", 127 + node));
  }

  std::map<std::string, Supply> detect(NodeSettings node = {}) const {
    complete_node(node, root_.path);
    return node.resources;
  }

  std::vector<std::string> gpus() const { return detect()[kGpus].devices; }

 private:
  testing::ScratchFolder root_;
};

TEST_F(Detection, TakesTheWholeMachineWhereNothingLimitsIt) {
  put("proc/meminfo", "MemTotal:        2048 kB\nMemFree:          100 kB\n");
  put("proc/self/cgroup", "0::/a\n");
  put("sys/fs/cgroup/a/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/a/memory.max", "max\n");
  const std::map<std::string, Supply> expected{{kCpus, {.amount = usable_cpus() * kWhole}},
                                               {kMemory, {.amount = (2 << 20) * kWhole}}};
  EXPECT_EQ(detect(), expected);
}

TEST_F(Detection, TakesTheLowestLimitOfTheEnclosingCgroups) {
  put("proc/meminfo", "MemTotal:        2048 kB\n");
  put("proc/self/cgroup", "1:name=systemd:/other\n0::/a/b/leaf\n");
  put("sys/fs/cgroup/memory.max", "4096\n");
  put("sys/fs/cgroup/a/cpu.max", "25000 50000\n");
  put("sys/fs/cgroup/a/b/cpu.max", "75000 100000\n");
  put("sys/fs/cgroup/a/b/memory.max", "8192\n");
  EXPECT_EQ(detect()[kCpus].amount, kWhole / 2);
  EXPECT_EQ(detect()[kMemory].amount, 4096 * kWhole);
}

TEST_F(Detection, LeavesWhatIsDeclared) {
  add_nvidia_gpu(0);
  const NodeSettings node{.resources = {{kCpus, {.amount = 99 * kWhole}},
                                        {kMemory, {.amount = kWhole}},
                                        {kGpus, {kWhole, {"7"}}}},
                          .are_gpus_declared = true};
  EXPECT_EQ(detect(node), node.resources);
}

TEST_F(Detection, NumbersOnlyTheNvidiaGpusThatItMayUse) {
  add_nvidia_gpu(0, /*has_device_file=*/false);
  add_nvidia_gpu(1);
  add_nvidia_gpu(2, /*has_device_file=*/true, "Yes");
  add_nvidia_gpu(3);
  EXPECT_EQ(detect()[kGpus], (Supply{2 * kWhole, {"0", "1"}}));
}

TEST_F(Detection, KeepsToTheDaemonsOwnVisibleDevices) {
  for (int minor = 0; minor < 4; ++minor) add_nvidia_gpu(minor);
  setenv("CUDA_VISIBLE_DEVICES", "3, 1,3,GPU-3291dfa4,4,0", 1);
  EXPECT_THAT(gpus(), ElementsAre("3", "1", "GPU-3291dfa4"));
  for (const char* none : {"", "-1", "NoDevFiles"}) {
    setenv("CUDA_VISIBLE_DEVICES", none, 1);
    EXPECT_FALSE(detect().contains(kGpus)) << none;
  }
}

TEST_F(Detection, NamesACountOfGpusAfterTheVisibleOnes) {
  const NodeSettings two{.resources = {{kGpus, {.amount = 2 * kWhole}}}, .are_gpus_declared = true};
  EXPECT_THAT(detect(two)[kGpus].devices, ElementsAre("0", "1"));
  for (int minor = 0; minor < 4; ++minor) add_nvidia_gpu(minor);
  setenv("CUDA_VISIBLE_DEVICES", "1,2,3", 1);
  EXPECT_THAT(detect(two)[kGpus].devices, ElementsAre("1", "2"));
}

TEST_F(Detection, FindsAmdGpusAmongTheNodesOfKfd) {
  add_kfd_node(0, /*simd_count=*/0);
  for (int node = 1; node <= 4; ++node) add_kfd_node(node, 440, /*has_device_file=*/node != 2);
  EXPECT_THAT(gpus(), IsEmpty());
  put("dev/kfd");
  EXPECT_THAT(gpus(), ElementsAre("0", "1", "2"));
  setenv("ROCR_VISIBLE_DEVICES", "1,2", 1);
  EXPECT_THAT(gpus(), ElementsAre("1", "2"));
  setenv("HIP_VISIBLE_DEVICES", "1", 1);
  EXPECT_THAT(gpus(), ElementsAre("2"));
}

TEST(NodeName, IsTheNearestValidOneToTheHosts) {
  EXPECT_EQ(node_name_for("Lab_1.example-x.org"), "Lab_1.example-x.org");
  EXPECT_EQ(node_name_for("(my box)"), "my-box-");
  EXPECT_EQ(node_name_for(""), "localhost");
}

}  // namespace
}  // namespace poold::config
