// check MODE [COUNT [FIRST [ONLY]]] takes the jobs with seeds FIRST to FIRST + COUNT - 1, or those
// of them whose description starts with ONLY.
//
// In mode `run`, each job runs with its usual variants and with some forced at random. One thread
// and three must write every output and give the same bits. In a CUDA build the GPU must agree with
// them, while it imitates each known GPU in turn.
//
// In mode `choose`, nothing runs and no GPU is needed: what each job would choose must fit each
// known GPU.
//
// Unless ONLY is given, the jobs must also reach every variant that the mode can. While one is
// missing they go on, up to ten times COUNT.
#include <iostream>

#include "cc/kernels/core/tensor_cores.h"
#include "cc/kernels/core/variant.h"
#include "cc/sanitize/job.h"

namespace tf_ops::sanitize {
namespace {

// The compute capability that the kernels run with, or 0 if they do not.
int GpuArchitecture([[maybe_unused]] bool runs) {
#ifdef TF_OPS_CUDA
  if (runs) return RealGpu().architecture;
#endif
  return 0;
}

bool IsReachable(const std::string& variant, bool runs, int architecture) {
  const auto has = [&](const char* part) { return variant.find(part) != std::string::npos; };
  // A batch is sliced while it runs, whatever the family chose.
  if (!runs) return has("/gpu/") && !has("batch/");
  return !has("/gpu/") || architecture >= (has("/mma") ? kMmaArchitecture : 1);
}

std::vector<std::string> UnreachedVariants(bool runs, int architecture) {
  std::vector<std::string> unreached;
  for (int v = 0; v < variants::Count(); ++v) {
    const std::string& name = variants::Name(v);
    if (variants::Picks(v) == 0 && IsReachable(name, runs, architecture)) unreached.push_back(name);
  }
  return unreached;
}

}  // namespace
}  // namespace tf_ops::sanitize

int main(int argc, char** argv) {
  using namespace tf_ops;
  using namespace tf_ops::sanitize;
  const std::string mode = argc > 1 ? argv[1] : "", only = argc > 4 ? argv[4] : "";
  if (mode != "run" && mode != "choose") {
    std::cerr << "usage: check run|choose [COUNT [FIRST [ONLY]]]\n";
    return 2;
  }
  const bool runs = mode == "run";
  const Index count = argc > 2 ? std::stoll(argv[2]) : 1000;
  const Index first = argc > 3 ? std::stoll(argv[3]) : 0;
  Index refused = 0, checked = 0, failed = 0;
  const int architecture = GpuArchitecture(runs);
  const auto unreached = [&] {
    return only.empty() ? UnreachedVariants(runs, architecture) : std::vector<std::string>();
  };
  Index seed = first;
  for (; seed < first + count || (seed < first + 10 * count && !unreached().empty()); ++seed) {
    Random random(seed);
    std::optional<Job> job;
    try {
      job = DrawJob(random, seed, /*large=*/!runs && random() % 2);
    } catch (const BadInput&) {
      ++refused;
    }
    if (!job || job->text.rfind(only, 0) != 0) continue;
    std::string problem;
    try {
      if (const char* found = (runs ? RunAndCompare : CheckGpuChoices)(random, *job))
        problem = found;
    } catch (const std::exception& error) {
      problem = error.what();
    }
    ++checked;
    if (problem.empty()) continue;
    const int type = static_cast<int>(job->tensors[0].type);
    std::cout << "seed " << seed << ", type " << type << ", " << job->text << problem << std::endl;
    ++failed;
  }
  for (const std::string& name : unreached()) {
    std::cout << "no job reached " << name << '\n';
    ++failed;
  }
  std::cout << SimdName() << ": " << checked << " jobs, " << failed << " failed" << std::endl;
  return failed > 0 || checked == 0 || refused > (seed - first) / 2;
}
