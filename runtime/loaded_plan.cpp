#include "runtime/loaded_plan.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/job.h"
#include "base/text.h"
#include "runtime/defined_parts.h"
#include "runtime/given_inputs.h"
#include "runtime/index_faults.h"
#include "runtime/stream_runner.h"

#include <algorithm>

namespace npuc {
namespace {

std::vector<std::string> quotedNamesOf(const NamedTensors &tensors) {
  std::vector<std::string> names;
  for (const auto &entry : tensors)
    names.push_back(quote(entry.first));
  return names;
}

Tensor inputFor(const Artifact::Port &port, DType dtype, const NamedTensors &inputs) {
  const auto found = inputs.find(port.name);
  if (found == inputs.end())
    fail(ErrorCode::UnknownName, "the input {} ({}) is missing; the given arrays are: {}", quote(port.name),
         toString(dtype, port.shape), joinSome(quotedNamesOf(inputs)));
  if (!accepts(port, found->second.shape()))
    fail(ErrorCode::ShapeMismatch, "the input {} has the shape {}, but the model was compiled for {}",
         quote(port.name), toString(found->second.shape()), describeShape(port));
  return convertInput(port.name, found->second, dtype);
}

/// Without values, a length that the device finds is at its bound.
Shape knownShapeOf(Artifact::Port output, const Intervals &lengths) {
  const auto isKnown = [&](const std::string &name) { return lengths.contains(name); };
  for (int axis = 0; axis < count(output.lengths); ++axis)
    if (!std::ranges::all_of(Dim::parse(output.lengths[axis]).names(), isKnown))
      output.lengths[axis] = std::to_string(output.shape[axis]);
  return realShapeOf(output, lengths);
}

sim::HostTraffic hostTrafficOf(const Artifact &artifact, const Intervals &lengths) {
  const auto bytesOf = [&](const Artifact::Port &port) {
    return port.isState() ? 0 : elementCount(knownShapeOf(port, lengths)) * byteSize(artifact.dtypeOf(port));
  };
  sim::HostTraffic traffic;
  for (const Artifact::Port &port : artifact.inputs)
    traffic.addUpload(bytesOf(port), artifact.target);
  for (const Artifact::Port &port : artifact.outputs)
    traffic.addDownload(bytesOf(port), artifact.target);
  return traffic;
}

} // namespace

Tensor LoadedPlan::valueOf(const Artifact::Port &port, const Shape &real) const {
  const DType dtype = artifact_.dtypeOf(port);
  return options_.values ? memory_.read(port, real)
                         : Tensor(dtype, real, Bytes(elementCount(real) * byteSize(dtype)).freeze());
}

void LoadedPlan::setState(const Artifact::Port &input, const Tensor &value) {
  if (options_.values)
    memory_.write(input, value);
  stateShapes_[input.name] = value.shape();
  written_.insert(input.buffer);
}

/// A state that has no value yet follows the other inputs.
void LoadedPlan::measure(const NamedTensors &inputs) {
  NamedShapes shapes = shapesOf(inputs);
  shapes.insert(stateShapes_.begin(), stateShapes_.end());
  NamedTensors given;
  for (const Artifact::State &state : artifact_.states) {
    const Artifact::Port &port = artifact_.inputs[state.input];
    if (inputs.contains(port.name))
      given[port.name] = inputFor(port, *port.dtype, inputs);
    else if (!shapes.contains(port.name))
      given[port.name] = Tensor::filled(*port.dtype, initialShapeOf(artifact_, port, shapes), 0);
  }
  shapes.merge(shapesOf(given));
  lengths_ = measureLengths(artifact_, shapes);
  for (const Artifact::Port &port : artifact_.inputs)
    if (given.contains(port.name))
      setState(port, given.at(port.name));
}

void LoadedPlan::writeInputs(const NamedTensors &inputs) {
  for (const auto *ports : {&artifact_.inputs, &artifact_.seeds, &artifact_.lossScales})
    for (const Artifact::Port &port : *ports)
      if (!port.isState())
        memory_.write(port, inputFor(port, artifact_.dtypeOf(port), inputs));
  for (const Artifact::Port &port : artifact_.givenLengths)
    memory_.write(port,
                  Tensor::from<int64_t>(DType::I32, {1}, {valueOfLength(port.lengths.front(), lengths_)}));
}

void LoadedPlan::prepareDevice(const std::vector<sim::Argument> &buffers) {
  const bool isFresh = !device_;
  if (isFresh)
    device_ =
        std::make_unique<sim::Device>(artifact_.target, memory_.gmBytes(), options_, artifact_.streamCount);
  for (int index = 0; index < count(buffers); ++index)
    if (isFresh && artifact_.buffers[index].storage == Artifact::Storage::Constant)
      device_->noteHostWrite(buffers[index]);
  for (const auto *ports :
       {&artifact_.inputs, &artifact_.givenLengths, &artifact_.seeds, &artifact_.lossScales}) {
    for (const Artifact::Port &port : *ports) {
      if (!isFresh && (!port.isState() || written_.contains(port.buffer)))
        device_->upload(buffers[port.buffer]);
      else
        device_->noteHostWrite(buffers[port.buffer]);
    }
  }
  written_.clear();
}

void LoadedPlan::readResults(const std::vector<sim::Argument> &buffers, RunResult &result) {
  for (const Artifact::Port &port : artifact_.foundLengths) {
    device_->checkHostRead(buffers[port.buffer]);
    if (!options_.values)
      continue;
    const int64_t found = memory_.read(port, port.shape).values<int64_t>().front();
    lengths_[port.lengths.front()] = {found, found};
  }
  for (const Artifact::Port &port : artifact_.outputs) {
    const Artifact::Buffer &buffer = artifact_.buffers[port.buffer];
    const Shape real = knownShapeOf(port, lengths_);
    const bool isWhole = port.lengths.empty() && !port.isState();
    for (const sim::Argument &part :
         definedParts(buffers[port.buffer], buffer.dtype, isWhole ? buffer.shape : memory_.roomOf(port),
                      buffer.format, isWhole ? buffer.shape : real))
      device_->checkHostRead(part);
    if (options_.values && !port.isState())
      result.outputs[port.name] = memory_.read(port, real);
  }
}

RunResult LoadedPlan::execute(const Probes &probes) {
  memory_.renewOutputs();
  const std::vector<sim::Argument> buffers = memory_.arguments();
  prepareDevice(buffers);
  const auto checkAssertions = [&] {
    if (options_.values)
      requireAssertions(artifact_, [&](int buffer) { return memory_.contents(buffer); });
  };
  RunResult result;
  try {
    result = runStream(artifact_, *device_, buffers, lengths_, options_.values, probes);
  } catch (const Cancelled &) {
    device_.reset();
    throw;
  } catch (const Error &error) {
    device_.reset();
    // An index beyond a real length reads what nothing has written.
    if (error.code() == ErrorCode::UnwrittenRead)
      checkAssertions();
    throw explainIndexFault(artifact_, error);
  }
  checkAssertions();
  readResults(buffers, result);
  result.host = hostTrafficOf(artifact_, lengths_);
  return result;
}

void LoadedPlan::noteStatesInPlace() {
  for (const Artifact::State &state : artifact_.states) {
    const Artifact::Port &port = artifact_.inputs[state.input];
    if (port.buffer == artifact_.outputs[state.output].buffer && port.lengths.empty() &&
        artifact_.buffers[port.buffer].isWritable())
      beforeUpdate_[state.input] = valueOf(port, port.shape);
  }
}

void LoadedPlan::takeBackUpdates() {
  for (const auto &[input, value] : std::exchange(beforeUpdate_, {}))
    setState(artifact_.inputs[input], value);
}

RunResult LoadedPlan::run(const NamedTensors &inputs, const Probes &probes) {
  takeBackUpdates();
  measure(inputs);
  if (options_.values) {
    writeInputs(inputs);
    noteStatesInPlace();
  }
  return execute(probes);
}

RunResult LoadedPlan::time(const Intervals &lengths, const Probes &probes) {
  lengths_ = lengths;
  lengths_.merge(lengthsAt(artifact_, 1));
  return execute(probes);
}

LoadedPlan &LoadedPlan::twin() {
  if (!twin_)
    twin_ = std::make_unique<LoadedPlan>(artifact_, sim::DeviceOptions{.times = false}, true);
  twin_->beforeUpdate_ = beforeUpdate_;
  twin_->stateShapes_ = stateShapes_;
  for (const Artifact::State &state : artifact_.states)
    twin_->memory_.copyFrom(memory_, artifact_.inputs[state.input].buffer);
  return *twin_;
}

void LoadedPlan::advance() {
  beforeUpdate_.clear();
  std::map<int, Tensor> throughHost;
  std::vector<std::pair<int, int>> exchanged;
  for (const Artifact::State &state : artifact_.states) {
    const Artifact::Port &input = artifact_.inputs[state.input];
    const Artifact::Port &output = artifact_.outputs[state.output];
    const Shape real = knownShapeOf(output, lengths_);
    // So a merged decoder says that the encoder's keys and values stay.
    if (elementCount(real) == 0 && !accepts(input, real))
      continue;
    stateShapes_[input.name] = real;
    if (memory_.areAlike(input, output))
      exchanged.emplace_back(input.buffer, output.buffer);
    else if (input.buffer != output.buffer || memory_.roomOf(input) != memory_.roomOf(output))
      throughHost[state.input] = valueOf(output, real);
  }
  for (const auto &[input, output] : exchanged)
    memory_.exchange(input, output);
  for (const auto &[input, value] : throughHost)
    setState(artifact_.inputs[input], value);
}

NamedTensors LoadedPlan::states(States which) const {
  NamedTensors values;
  for (const Artifact::Port &port : artifact_.inputs)
    if (stateShapes_.contains(port.name) && (which == States::All || port.lengths.empty()))
      values[port.name] = valueOf(port, stateShapes_.at(port.name));
  for (const auto &[input, value] : beforeUpdate_)
    values[artifact_.inputs[input].name] = value;
  return values;
}

NamedTensors LoadedPlan::nextStates() const {
  NamedTensors values;
  for (const Artifact::Port &port : artifact_.outputs)
    if (port.isState())
      values[port.name] = valueOf(port, knownShapeOf(port, lengths_));
  return values;
}

} // namespace npuc
