#include "tools/npuc/declare_flags.h"

#include "api/version.h"
#include "base/text.h"
#include "passes/options.h"
#include "runtime/seeds.h"
#include "tools/npuc/atc_flags.h"
#include "tools/npuc/reference/explanations.h"

#include <CLI/CLI.hpp>

namespace npuc::cli {
namespace {

/// An option that may be repeated, with one value each time.
CLI::Option *addRepeated(CLI::App &sub, const std::string &flag, std::vector<std::string> &values,
                         const std::string &description) {
  return sub.add_option(flag, values, description)->allow_extra_args(false);
}

void addHostFlags(CLI::App &sub, Request &request) {
  sub.add_flag_callback(
      "-v,--verbose", [&request] { request.logLevel = LogLevel::Progress; }, "Log each pass and its time");
  sub.add_option("--threads", request.threads,
                 "Host threads, on which no result depends; by default one for each processor")
      ->check(CLI::Range(1, 4096));
}

CLI::Option *addOverrides(CLI::App &sub, std::vector<std::string> &overrides) {
  return addRepeated(sub, "--set", overrides, "Override a field of the target, as in cores=4");
}

std::vector<CLI::Option *> addModelFlags(CLI::App &sub, ModelArguments &model) {
  return {
      sub.add_option("--target", model.target, join(builtInTargetNames()) + " or a .json file")
          ->capture_default_str(),
      addOverrides(sub, model.overrides),
      sub.add_option("--precision", model.precision,
                     join(precisionNames()) + ", or auto or int8 with --calibrate")
          ->capture_default_str(),
      sub.add_option("--weights", model.weights, "Round the weights to int8 or int4, and compute in floats"),
      sub.add_option("--keep-dtype", model.keepDTypeFile,
                     "A file of ONNX nodes to compute in fp32, one on each line"),
      sub.add_option("--input-shape", model.inputShapes,
                     "Sizes for open dimensions, as in \"a:1,3,224,224;b.*:1,1~128\""),
      addRepeated(
          sub, "--state", model.states,
          "An input that stays on the device, and the output that replaces it, as in 'past.*=present.*'"),
      sub.add_option("--loss-scale", model.lossScale,
                     "Scale the gradients of a training step by a number, or by one that is dynamic"),
      sub.add_option("--max-length", model.maxLength,
                     "The bound of a length that only values decide, where the graph implies none"),
      addRepeated(sub, "--outputs", model.outputs,
                  "End the graph at these values or outputs of nodes, as in a,Conv_5:0")
          ->delimiter(','),
      addRepeated(sub, "--cut-inputs", model.cutInputs,
                  "Start the graph at these values, which become inputs")
          ->delimiter(','),
      addRepeated(sub, "--input-type", model.inputTypes,
                  "The type of all float inputs, or of one, as in f16, x=f16 or x=NC1HWC0"),
      addRepeated(sub, "--output-type", model.outputTypes, "Likewise for outputs"),
      sub.add_option("--preprocess", model.preprocessFile,
                     "An AIPP file, or imagenet; the input becomes a camera's frame"),
      sub.add_option("--input-format", model.inputFormat,
                     "Where the model takes an image's channels: NCHW or NHWC"),
      addRepeated(sub, "--plugin", model.plugins, "A .so file of custom operators, or a folder of them"),
      addRepeated(sub, "--disable", model.disabled, "Any of " + join(optimizationNames()))->delimiter(','),
      sub.add_option("-O", model.level, "How long to search: 0, 1 or 2")
          ->check(CLI::Range(0, 2))
          ->capture_default_str(),
      sub.add_option("--tilings", model.tilingsFile, "A JSON file that pins the tilings of some kernels"),
      addRepeated(sub, "--rules", model.rules, "A file of fusion rules, or a folder of them"),
      sub.add_option("--fusion-switch", model.switchFile, "A JSON file that turns fusions on and off"),
      sub.add_option("--memory-budget", model.memoryBudget,
                     "The most bytes for the arena, as in 4000000 or 4MiB")
          ->transform(CLI::AsSizeValue(true))
          ->check(CLI::NonNegativeNumber),
      sub.add_option("--dump", model.dumpFolder, "Write each stage of the compilation to this folder")};
}

/// With those of `--precision auto` and `int8`.
std::vector<CLI::Option *> addCalibratedModelFlags(CLI::App &sub, ModelArguments &model) {
  std::vector<CLI::Option *> flags = addModelFlags(sub, model);
  flags.insert(
      flags.end(),
      {sub.add_option("--calibrate", model.calibration,
                      "For --precision auto or int8: a .npz file of inputs, or a folder of samples"),
       sub.add_option("--calibration-method", model.calibrationMethod,
                      "For --precision int8: mse (the default), percentile or minmax"),
       sub.add_option("--save-keep-dtype", model.keptOutput,
                      "For --precision auto: where to write the nodes that it keeps"),
       sub.add_option(
           "--tolerance", model.tolerance,
           "The largest relative error that passes: by default 0.01, or 0.05 for --precision int8")});
  return flags;
}

/// And with those that ask for buckets.
std::vector<CLI::Option *> addCompileFlags(CLI::App &sub, ModelArguments &model) {
  std::vector<CLI::Option *> flags = addCalibratedModelFlags(sub, model);
  sub.get_option("--tolerance")->needs("--calibrate");
  flags.insert(flags.end(),
               {sub.add_option("--dynamic-batch-size", model.batchSizes,
                               "Buckets for the -1 of --input-shape, as in 1,2,8"),
                sub.add_option("--dynamic-image-size", model.imageSizes,
                               "Buckets for a height and width of -1, as in \"160,160;256,320\""),
                sub.add_option("--dynamic-dims", model.dynamicDims,
                               "Buckets with a value for each -1, as in \"1,16;4,64\""),
                addRepeated(sub, "--dim", model.namedDims,
                            "Sizes or ranges for a dimension of the model, as in seq=32,128")});
  return flags;
}

void addInputFlags(CLI::App &sub, InputArguments &inputs) {
  sub.add_option("--inputs", inputs.samples,
                 "A .npz file with an array for each input, or a folder of samples");
  addRepeated(sub, "--input", inputs.files,
              "One input as NAME=FILE, from a .npy, .pb, raw .bin, PNG or JPEG file");
  addRepeated(sub, "--range", inputs.ranges, "The range of a generated input, as NAME=LEAST:MOST");
  sub.add_option_function<uint64_t>(
      "--seed", [&inputs](uint64_t seed) { inputs.seed = inputs.noiseSeed = seed; },
      "The seed of generated inputs and of random operators");
}

void addCompile(CLI::App &app, Request &request) {
  CLI::App &sub = *app.add_subcommand("compile", "Compile an ONNX model into an artifact");
  sub.add_option("file", request.compile.model.path, "The .onnx file");
  sub.add_option("-o,--output", request.compile.output, "The artifact to write");
  addCompileFlags(sub, request.compile.model);
  addHostFlags(sub, request);
  for (const AtcFlag &flag : atcFlags()) {
    const auto keep = [&request, &flag](const std::string &value) { request.atc[flag.name] = value; };
    CLI::Option *option =
        sub.add_option_function<std::string>(flag.name, keep, flag.description)->group(kAtcGroup);
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    if (!flag.replaces.empty())
      option->excludes(flag.replaces);
  }
}

void addRun(CLI::App &app, Request &request) {
  RunArguments &arguments = request.run;
  CLI::App &sub = *app.add_subcommand("run", "Run an artifact or an ONNX model on the simulator");
  sub.add_option("model", arguments.model.path, "The .npu file, or a .onnx file to compile first")
      ->required();
  addInputFlags(sub, arguments.inputs);
  CLI::Option *random = sub.add_flag("--random", arguments.random, "Generate the inputs that are not given");
  CLI::Option *output =
      sub.add_option("-o,--output", arguments.output,
                     "The .npz file to write the outputs to; for a folder of samples, a folder");
  CLI::Option *tensors = sub.add_option("--dump-tensors", arguments.tensorsOutput,
                                        "The .npz file to write every value that reaches GM to");
  CLI::Option *profile = sub.add_option("--profile", arguments.profileFolder,
                                        "The folder to write tables, a trace and report.html to");
  addRepeated(sub, "--trace", arguments.tracedKernels,
              "A kernel, by name or number, whose pipes the trace shows")
      ->needs(profile);
  sub.add_flag("--timing-only", arguments.timingOnly,
               "Simulate time alone; needs inputs only if they steer the model")
      ->excludes(output, random, tensors);
  sub.get_option("--range")->needs(random);
  const auto takeSteps = [&arguments](const std::string &folder) {
    arguments.inputs.samples = folder;
    arguments.takesSteps = true;
  };
  CLI::Option *steps = sub.add_option_function<std::string>(
                              "--steps", takeSteps,
                              "A folder of samples to run in order on one device, which keeps the states")
                           ->excludes("--inputs", random, tensors);
  sub.add_option("--save-state", arguments.stateOutput,
                 "The .npz file to write the states to, after the last step")
      ->needs(steps)
      ->excludes("--timing-only");
  sub.add_flag("--sensitivity", arguments.sensitivity,
               "Also time the run with each figure that the target only assumes moved over its range")
      ->excludes(steps);
  // Until --seed says otherwise.
  arguments.inputs.noiseSeed = freshSeed();
  sub.add_flag("--check", arguments.check, "Fail on races, reads of unwritten bytes and misused flags");
  sub.add_flag("--allow-overflow", arguments.allowOverflow,
               "Give the device's own result, even if an overflow or an underflow has changed it");
  sub.add_flag("--json", arguments.json, "Print one JSON object");
  sub.add_option("--bucket", arguments.bucket, "Run this bucket, by number; by default the inputs choose")
      ->excludes(steps);
  for (CLI::Option *option : addCompileFlags(sub, arguments.model))
    option->group("For a .onnx file")->each([&arguments, option](const std::string & /*value*/) {
      arguments.compileFlag = option->get_name();
    });
  addHostFlags(sub, request);
}

void addVerify(CLI::App &app, Request &request) {
  VerifyArguments &arguments = request.verify;
  CLI::App &sub =
      *app.add_subcommand("verify", "Run a model, and compare it with the reference or with given outputs");
  sub.add_option("model", arguments.model.path, "The .onnx file, or a .npu file with --expected or --against")
      ->required();
  addInputFlags(sub, arguments.inputs);
  addRepeated(sub, "--generate", arguments.generated, "The inputs to make up; by default random,extreme,zero")
      ->delimiter(',')
      ->check(CLI::IsMember({"random", "extreme", "zero", "none"}));
  sub.add_flag("--layers", arguments.layers,
               "Also list the kernels that add the most error, on the inputs that do worst");
  sub.add_flag("--all-layers", arguments.allLayers, "Likewise, with every kernel");
  sub.add_option("--against", arguments.against.path,
                 "A float .onnx model to hold a quantised one against; the tolerance is then 0.05");
  sub.add_option("--expected", arguments.expected.path,
                 "The right outputs, in place of the reference: a .npz file, or a folder of them")
      ->excludes("--generate", "--range", "--layers", "--all-layers", "--against");
  sub.add_flag("--json", arguments.json, "Print one JSON object");
  std::vector<CLI::Option *> compileFlags = addCalibratedModelFlags(sub, arguments.model);
  compileFlags.push_back(addRepeated(sub, "--dim", arguments.model.namedDims,
                                     "A size or a range for a dimension of the model, as in seq=1~512"));
  std::erase(compileFlags, sub.get_option("--tolerance"));
  for (CLI::Option *option : compileFlags)
    option->each(
        [&arguments, option](const std::string & /*value*/) { arguments.compileFlag = option->get_name(); });
  addHostFlags(sub, request);
}

void addAdvise(CLI::App &app, Request &request) {
  AdviseArguments &arguments = request.advise;
  CLI::App &sub =
      *app.add_subcommand("advise", "Try other flags on an ONNX model, and list those that make it faster");
  sub.add_option("model", arguments.model.path, "The .onnx file")->required();
  addInputFlags(sub, arguments.inputs);
  sub.add_flag("--json", arguments.json, "Print one JSON object");
  addCompileFlags(sub, arguments.model);
  addHostFlags(sub, request);
}

void addRules(CLI::App &app, Request &request) {
  RulesArguments &arguments = request.rules;
  CLI::App &rules = *app.add_subcommand("rules", "List, prove and find fusion rules")->require_subcommand(1);
  // With the model flags that are named, or with all.
  const auto add = [&](const char *verb, const char *description, const std::vector<std::string> &flags) {
    CLI::App *sub = rules.add_subcommand(verb, description);
    for (CLI::Option *option : addModelFlags(*sub, arguments.model))
      if (!flags.empty() && std::ranges::count(flags, option->get_name()) == 0)
        sub->remove_option(option);
    sub->add_flag("--json", arguments.json, "Print one JSON object");
    return sub;
  };
  add("list", "List the rules and the kinds of automatic fusion", {"--rules", "--fusion-switch", "--plugin"});

  CLI::App &check = *add("check", "Prove rules on generated inputs against the unfused graph",
                         {"--rules", "--target", "--set", "--precision", "--plugin"});
  check.add_option("names", arguments.names, "By default those of --rules, or else the built-in ones");
  check.add_option("--tolerance", arguments.tolerance, "The largest relative error that passes")
      ->capture_default_str();
  check.add_option("--seed", arguments.seed, "The seed of inputs and weights")->capture_default_str();
  addHostFlags(check, request);

  CLI::App &suggest = *add("suggest", "Find and measure rules for a model's recurring subgraphs", {});
  suggest.remove_option(suggest.get_option("--dump"));
  suggest.add_option("model", arguments.model.path, "The .onnx file")->required();
  suggest.add_option("-o,--output", arguments.outputFolder, "The folder to write rule files to");
  suggest.add_option("--limit", arguments.limit, "How many candidates to measure")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  addHostFlags(suggest, request);
}

void addInspect(CLI::App &app, InspectArguments &arguments) {
  CLI::App &sub = *app.add_subcommand("inspect", "Describe an artifact");
  sub.add_option("artifact", arguments.artifact, "The .npu file")->required();
  sub.add_option("--bucket", arguments.bucket, "The bucket to describe, by number; by default the largest");
  sub.add_flag("--fusion", arguments.fusion, "Also list what was fused, and what was refused and why");
  sub.add_option("--why", arguments.why, "Explain the fusion of one ONNX node, and nothing else");
  sub.add_flag("--decisions", arguments.decisions, "Also list each tiling and engine, with its reason");
  sub.add_flag("--tiling", arguments.tiling,
               "Also list each kernel's tiling, its scratchpads and the runners-up");
  sub.add_flag("--memory", arguments.memory, "Also list each buffer of the arena, the peak and the bound");
  sub.add_option("--memory-svg", arguments.memorySvg, "Draw the arena's addresses against time in this file");
  sub.add_flag("--graph", arguments.graph, "Also print the fused graph");
  sub.add_flag("--json", arguments.json, "Print one JSON object, with all of the above");
  sub.add_option("--asm", arguments.assemblyOf, "Print only this kernel, by name or number, for 'npuc asm'")
      ->excludes("--decisions", "--graph", "--json");
}

void addDiff(CLI::App &app, DiffArguments &arguments) {
  CLI::App &sub = *app.add_subcommand("diff", "Compare two artifacts or profiles, ONNX node by ONNX node");
  sub.add_option("before", arguments.before,
                 "A .npu file, the folder of a profile, or the output of run --json")
      ->required();
  sub.add_option("after", arguments.after, "Likewise")->required();
  sub.add_option("--limit", arguments.limit, "How many of the largest changes to list")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  sub.add_flag("--json", arguments.json, "Print one JSON object, with every change");
}

void addAsm(CLI::App &app, AsmArguments &arguments) {
  CLI::App &sub =
      *app.add_subcommand("asm", "Assemble hand-written or disassembled kernels into an artifact");
  sub.add_option("module", arguments.path, "The .asm file")->required();
  sub.add_option("-o,--output", arguments.output, "The artifact to write")->required();
  sub.add_option("--target", arguments.target, "A name or a .json file, in place of the module's own target");
  addOverrides(sub, arguments.overrides);
}

void addPlan(CLI::App &app, PlanArguments &arguments) {
  CLI::App &sub = *app.add_subcommand("plan", "Give offsets to buffers of known lifetimes and sizes");
  sub.add_option("buffers", arguments.path, "A .csv file of id,lower,upper,size and optionally alignment")
      ->required();
  sub.add_option("-o,--output", arguments.output, "The .csv file to write, with offset added")->required();
  sub.add_option("--capacity", arguments.capacity,
                 "Fit within this, or fail; by default, use the fewest bytes")
      ->type_name("BYTES");
  sub.add_option("--effort", arguments.effort, "When to stop searching; 0 places greedily")
      ->type_name("STEPS");
}

void addTargets(CLI::App &app, TargetsArguments &arguments) {
  CLI::App &sub = *app.add_subcommand("targets", "List the built-in targets, or print one as a file to edit");
  CLI::Option *target = sub.add_option("target", arguments.target, "A name or a .json file");
  addOverrides(sub, arguments.overrides)->needs(target);
  sub.add_flag("--json", arguments.json, "Print the list as one JSON object");
}

void addOps(CLI::App &app, Request &request) {
  OpsArguments &arguments = request.ops;
  CLI::App &sub = *app.add_subcommand("ops", "List the ONNX operators, and the engine that runs each");
  sub.add_option("operators", arguments.operators, "By default, all");
  addRepeated(sub, "--target", arguments.targets, "A name or a .json file; by default, each built-in target");
  CLI::Option *json = sub.add_flag("--json", arguments.json, "Print one JSON object");
  sub.add_flag("--markdown", arguments.markdown, "Print a Markdown table")->excludes(json);
  addHostFlags(sub, request);
}

void addReference(CLI::App &app, Request &request) {
  CLI::App &errors = *app.add_subcommand("errors", "List the error codes");
  errors.add_option("code", request.errors.code, "Just this one, as in E200001");
  errors.add_flag("--markdown", request.errors.markdown, "Print a Markdown table");
  app.add_subcommand("manual", "Print the man page")
      ->add_option("--markdown", request.referencePage,
                   "Print a table instead: flags, instructions or target-fields")
      ->check(CLI::IsMember({"flags", "instructions", "target-fields"}).description(""));
  app.add_subcommand("completion", "Print a script that completes commands and flags in bash");
}

/// To each command that reads a file.
void addLimitFlags(CLI::App &command, Request &request) {
  const std::vector<CLI::App *> verbs = command.get_subcommands({});
  for (CLI::App *verb : verbs)
    addLimitFlags(*verb, request);
  if (!verbs.empty())
    return;
  for (const LimitInfo &info : kLimits) {
    CLI::Option *option =
        command.add_option(std::string(info.flag), request.limits[static_cast<int>(info.limit)],
                           fmt::format("Bounds {}", info.bounds));
    option->group(kLimitsGroup)
        ->default_str(info.isInBytes() ? humanBytes(info.byDefault) : std::to_string(info.byDefault));
    if (info.isInBytes())
      option->transform(CLI::AsSizeValue(true).description(""))->type_name("BYTES");
    option->check(CLI::Range(int64_t{1}, info.highest).description(""));
  }
}

void addDetails(CLI::App &command, const std::vector<Explanation> &explanations) {
  std::vector<std::string> paragraphs;
  for (const Explanation &entry : explanations)
    if (std::ranges::count(entry.subjects, command.get_name()) > 0)
      paragraphs.push_back(join(entry.lines, "\n"));
  command.footer(join(paragraphs, "\n\n"));
  for (CLI::App *verb : command.get_subcommands({}))
    addDetails(*verb, explanations);
}

} // namespace

std::unique_ptr<CLI::App> declareFlags(Request &request, std::string_view firstWord) {
  auto app =
      std::make_unique<CLI::App>("Compiles ONNX models for a Da Vinci-style NPU, and simulates them", "npuc");
  app->set_version_flag("--version", "npuc " NPUC_VERSION);
  app->require_subcommand(0, 1);
  using Command = std::pair<std::string_view, std::function<void()>>;
  const std::vector<Command> commands = {{"compile", [&] { addCompile(*app, request); }},
                                         {"run", [&] { addRun(*app, request); }},
                                         {"verify", [&] { addVerify(*app, request); }},
                                         {"advise", [&] { addAdvise(*app, request); }},
                                         {"rules", [&] { addRules(*app, request); }},
                                         {"inspect", [&] { addInspect(*app, request.inspect); }},
                                         {"diff", [&] { addDiff(*app, request.diff); }},
                                         {"asm", [&] { addAsm(*app, request.assemble); }},
                                         {"plan", [&] { addPlan(*app, request.plan); }},
                                         {"ops", [&] { addOps(*app, request); }},
                                         {"targets", [&] { addTargets(*app, request.targets); }}};
  const bool isKnown = std::ranges::count(commands, firstWord, &Command::first) > 0;
  for (const auto &[name, add] : commands)
    if (!isKnown || name == firstWord)
      add();
  addLimitFlags(*app, request);
  addReference(*app, request);
  addDetails(*app, explanationsIn("commands.txt"));
  return app;
}

} // namespace npuc::cli
