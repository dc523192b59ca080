#include "api/npuc.h"

#include "api/prepare.h"
#include "base/arithmetic.h"
#include "compiler/kernel/cpu_kernel.h"
#include "passes/pipeline.h"
#include "runtime/artifact_file.h"
#include "runtime/bucket_views.h"

#include <cmath>

namespace npuc {
namespace {

std::vector<PortInfo> describe(const BucketSet &plans, std::vector<Artifact::Port> Artifact::*side) {
  const Artifact common = commonInterface(plans);
  std::vector<PortInfo> ports;
  for (const Artifact::Port &port : common.*side) {
    ports.push_back({port.name, common.buffers[port.buffer].dtype, port.shape});
    for (int axis = 0; axis < count(port.lengths); ++axis)
      if (port.lengths[axis] != std::to_string(port.shape[axis]))
        ports.back().shape[axis] = -1;
  }
  return ports;
}

Run summarize(const Artifact &plan, RunResult result) {
  const sim::TaskStatistics &total = result.total;
  Run run{std::move(result.outputs), std::llround(total.cycles), plan.target.microseconds(total.cycles),
          total.dramBytes};
  for (const KernelRun &launch : result.kernels) {
    const Artifact::Kernel &kernel = plan.kernels[launch.kernel];
    run.kernels.push_back({kernel.name, kernel.nodes, plan.target.microseconds(launch.statistics.cycles)});
  }
  return run;
}

} // namespace

Model::Model(BucketSet plans) : plans_(std::make_shared<const BucketSet>(std::move(plans))) {}

Model Model::compile(const std::filesystem::path &onnxFile, const Settings &settings) {
  CompileOptions options = readOptions(settings);
  if (asksForBuckets(settings))
    return Model(importAndCompileBuckets(onnxFile, settings, std::move(options)));
  ir::Graph graph = importGraph(onnxFile, settings, options);
  return Model(BucketSet::of(npuc::compile(std::move(graph), options)));
}

Model Model::load(const std::filesystem::path &artifactFile) {
  return Model(loadBuckets(artifactFile, checkCpuCall));
}

void Model::save(const std::filesystem::path &artifactFile) const {
  saveBuckets(*plans_, artifactFile);
}

std::vector<PortInfo> Model::inputs() const {
  return describe(*plans_, &Artifact::inputs);
}

std::vector<PortInfo> Model::outputs() const {
  return describe(*plans_, &Artifact::outputs);
}

Run Model::run(const NamedTensors &inputs, const RunSettings &settings) const {
  const sim::DeviceOptions options{.values = !settings.timingOnly, .check = settings.check};
  if (plans_->isSinglePlan()) {
    const Artifact &plan = plans_->buckets.front().plan;
    return summarize(plan, runArtifact(plan, inputs, options));
  }
  const BucketRun ran = runBuckets(*plans_, inputs, options);
  return summarize(reportedPlan(*plans_, ran), ran.result);
}

} // namespace npuc
