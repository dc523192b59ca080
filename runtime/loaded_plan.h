#pragma once

#include "runtime/host_memory.h"
#include "runtime/lengths.h"
#include "runtime/session.h"

#include <memory>

namespace npuc {

/// An artifact on a device that keeps its memory and its L2 from one run to the next.
class LoadedPlan {
public:
  LoadedPlan(const Artifact &artifact, sim::DeviceOptions options, bool hasShadows = false)
      : artifact_(artifact), options_(options), memory_(artifact, options.values, hasShadows) {}

  /// A value among the inputs replaces its state. The result has no states, and they stay as they were.
  RunResult run(const NamedTensors &inputs, const Probes &probes);
  /// Needs no inputs, and so gives no values.
  RunResult time(const Intervals &lengths, const Probes &probes);
  /// A second device, with shadows and without time, that has the states of this one. They are those from
  /// before the last run, until `advance`.
  LoadedPlan &twin();
  /// Puts the outputs of the last run in place of the states.
  void advance();

  enum class States : uint8_t { All, OfFixedShape };
  /// Those that have a value, by the names of their inputs. In a run without values they are zeros.
  NamedTensors states(States which = States::All) const;
  const NamedShapes &stateShapes() const { return stateShapes_; }
  /// What the last run gave for them, by the names of their outputs.
  NamedTensors nextStates() const;

  /// A model whose last run needed a replay mostly needs one again.
  bool expectsReplay = false;

private:
  Tensor valueOf(const Artifact::Port &port, const Shape &real) const;
  void setState(const Artifact::Port &input, const Tensor &value);
  void measure(const NamedTensors &inputs);
  void writeInputs(const NamedTensors &inputs);
  void noteStatesInPlace();
  void takeBackUpdates();
  void prepareDevice(const std::vector<sim::Argument> &buffers);
  RunResult execute(const Probes &probes);
  void readResults(const std::vector<sim::Argument> &buffers, RunResult &result);

  const Artifact &artifact_;
  sim::DeviceOptions options_;
  HostMemory memory_;
  std::unique_ptr<sim::Device> device_;
  std::unique_ptr<LoadedPlan> twin_;
  NamedShapes stateShapes_;
  /// By input, the states that the last run has overwritten. A replay needs them, and so does a step that
  /// fails.
  std::map<int, Tensor> beforeUpdate_;
  /// The buffers that the host has written since the device last ran.
  std::set<int> written_;
  /// Of the last run.
  Intervals lengths_;
};

} // namespace npuc
