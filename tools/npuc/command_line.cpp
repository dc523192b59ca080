#include "tools/npuc/command_line.h"

#include "base/error.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "passes/options.h"
#include "tools/npuc/commands.h"
#include "tools/npuc/rules_commands.h"

#include <CLI/CLI.hpp>

namespace npuc::cli {
namespace {

constexpr int kFailedJob = 1;
constexpr int kWrongCommandLine = 2;

/// What the command line asks for.
struct Request {
  CompileArguments compile;
  RunArguments run;
  VerifyArguments verify;
  RulesArguments rules;
  InspectArguments inspect;
  DiffArguments diff;
  OpsArguments ops;
  AsmArguments assemble;
  PlanArguments plan;
  TargetsArguments targets;
  int threads = 0;
  bool verbose = false;
};

/// An option that may be repeated, with one value each time.
CLI::Option *addRepeated(CLI::App &sub, const std::string &flag, std::vector<std::string> &values,
                         const std::string &description) {
  return sub.add_option(flag, values, description)->allow_extra_args(false);
}

void addHostFlags(CLI::App &sub, Request &request) {
  sub.add_flag("-v,--verbose", request.verbose, "Log each pass and its time");
  sub.add_option("--threads", request.threads, "Host threads; by default one for each processor")
      ->check(CLI::Range(1, 4096));
}

CLI::Option *addOverrides(CLI::App &sub, std::vector<std::string> &overrides) {
  return addRepeated(sub, "--set", overrides, "Override a field of the target, as in cores=4");
}

std::vector<CLI::Option *> addModelFlags(CLI::App &sub, ModelArguments &model) {
  model.target = kDefaultTarget;
  return {
      sub.add_option("--target", model.target, join(builtInTargetNames()) + " or a .json file")
          ->capture_default_str(),
      addOverrides(sub, model.overrides),
      sub.add_option("--precision", model.precision, join(precisionNames()) + ", or auto with --calibrate")
          ->capture_default_str(),
      sub.add_option("--keep-dtype", model.keepDTypeFile,
                     "A file of ONNX nodes that keep their types, one on each line"),
      sub.add_option("--input-shape", model.inputShapes,
                     "Sizes for open dimensions, as in \"a:1,3,224,224;b:1,128\""),
      addRepeated(sub, "--outputs", model.outputs, "Cut the graph at these values, as in a,b")
          ->delimiter(','),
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

/// With those of `--precision auto`.
std::vector<CLI::Option *> addCalibratedModelFlags(CLI::App &sub, ModelArguments &model) {
  std::vector<CLI::Option *> flags = addModelFlags(sub, model);
  flags.insert(flags.end(),
               {sub.add_option("--calibrate", model.calibration,
                               "For --precision auto: a .npz file of inputs, or a folder of samples"),
                sub.add_option("--save-keep-dtype", model.keptOutput,
                               "For --precision auto: where to write the nodes that it keeps"),
                sub.add_option("--tolerance", model.tolerance, "The largest relative error that passes")
                    ->capture_default_str()});
  return flags;
}

/// And with those that ask for buckets.
std::vector<CLI::Option *> addCompileFlags(CLI::App &sub, ModelArguments &model) {
  std::vector<CLI::Option *> flags = addCalibratedModelFlags(sub, model);
  flags.insert(
      flags.end(),
      {sub.add_option("--dynamic-batch-size", model.batchSizes,
                      "Buckets for the -1 of --input-shape, as in 1,2,8"),
       sub.add_option("--dynamic-image-size", model.imageSizes,
                      "Buckets for a height and width of -1, as in \"160,160;256,320\""),
       sub.add_option("--dynamic-dims", model.dynamicDims,
                      "Buckets with a value for each -1, as in \"1,16;4,64\""),
       addRepeated(sub, "--dim", model.namedDims, "Buckets for a dimension of the model, as in seq=32,128")});
  return flags;
}

void addInputFlags(CLI::App &sub, InputArguments &inputs) {
  sub.add_option("--inputs", inputs.samples,
                 "A .npz file with an array for each input, or a folder of samples");
  addRepeated(sub, "--input", inputs.files, "One input as NAME=FILE, from a .npy, .pb or raw .bin file");
  addRepeated(sub, "--range", inputs.ranges, "The range of a generated input, as NAME=LEAST:MOST");
  sub.add_option("--seed", inputs.seed, "The seed of generated inputs")->capture_default_str();
}

void addCompile(CLI::App &app, Request &request) {
  CLI::App &sub = *app.add_subcommand("compile", "Compile an ONNX model into an artifact");
  sub.add_option("model", request.compile.model.path, "The .onnx file")->required();
  sub.add_option("-o,--output", request.compile.output, "The artifact to write")->required();
  addCompileFlags(sub, request.compile.model);
  addHostFlags(sub, request);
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
  sub.add_flag("--timing-only", arguments.timingOnly, "Simulate time alone; needs no inputs")
      ->excludes(output, random, tensors);
  sub.get_option("--range")->needs(random);
  sub.get_option("--seed")->needs(random);
  sub.add_flag("--check", arguments.check, "Fail on races, reads of unwritten bytes and misused flags");
  sub.add_flag("--json", arguments.json, "Print one JSON object");
  sub.add_option("--bucket", arguments.bucket, "Run this bucket, by number; by default the inputs choose");
  for (CLI::Option *option : addCompileFlags(sub, arguments.model))
    option->group("For a .onnx file")->each([&arguments, option](const std::string & /*value*/) {
      arguments.compileFlag = option->get_name();
    });
  addHostFlags(sub, request);
}

void addVerify(CLI::App &app, Request &request) {
  VerifyArguments &arguments = request.verify;
  CLI::App &sub =
      *app.add_subcommand("verify", "Compile and run an ONNX model, and compare it with the reference");
  sub.add_option("model", arguments.model.path, "The .onnx file")->required();
  addInputFlags(sub, arguments.inputs);
  addRepeated(sub, "--generate", arguments.generated, "The inputs to make up; by default random,extreme,zero")
      ->delimiter(',')
      ->check(CLI::IsMember({"random", "extreme", "zero", "none"}));
  sub.add_flag("--layers", arguments.layers, "Also give each kernel's error, on the inputs that do worst");
  sub.add_flag("--json", arguments.json, "Print one JSON object");
  addCalibratedModelFlags(sub, arguments.model);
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
  add("list", "List the rules and the kinds of automatic fusion", {"--rules", "--fusion-switch"});

  CLI::App &check = *add("check", "Prove rules on generated inputs against the unfused graph",
                         {"--rules", "--target", "--set", "--precision"});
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

void print(const std::string &text, std::ostream &out) {
  if (!(out << text << std::flush))
    fail(ErrorCode::Io, "cannot write to standard output");
}

void dispatchRules(const std::string &verb, const RulesArguments &arguments, std::ostream &out,
                   std::ostream &err) {
  if (verb != "check")
    return print(verb == "list" ? listRulesCommand(arguments) : suggestRulesCommand(arguments, err), out);
  const RulesCheck check = checkRulesCommand(arguments, err);
  print(check.report, out);
  if (check.failure)
    throw Error(*check.failure);
}

void dispatch(const std::string &command, const Request &request, std::ostream &out, std::ostream &err) {
  if (command == "compile")
    return print(compileCommand(request.compile), out);
  if (command == "run")
    return print(runCommand(request.run, err), out);
  if (command == "inspect")
    return print(inspectCommand(request.inspect), out);
  if (command == "diff")
    return print(diffCommand(request.diff), out);
  if (command == "ops")
    return print(opsCommand(request.ops), out);
  if (command == "asm")
    return print(asmCommand(request.assemble), out);
  if (command == "plan")
    return print(planCommand(request.plan), out);
  if (command == "targets")
    return print(targetsCommand(request.targets), out);
  const Verification verification = verifyCommand(request.verify, err);
  print(verification.report, out);
  if (!verification.failure.empty())
    fail(ErrorCode::PastTolerance, "{}", verification.failure);
}

void execute(std::vector<std::string> arguments, std::ostream &out, std::ostream &err) {
  CLI::App app("Compiles ONNX models for a Da Vinci-style NPU, and simulates them", "npuc");
  app.set_version_flag("--version", "npuc " NPUC_VERSION);
  app.require_subcommand(0, 1);
  Request request;
  addCompile(app, request);
  addRun(app, request);
  addVerify(app, request);
  addRules(app, request);
  addInspect(app, request.inspect);
  addDiff(app, request.diff);
  addAsm(app, request.assemble);
  addPlan(app, request.plan);
  addOps(app, request);
  addTargets(app, request.targets);

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success &helpOrVersion) {
    app.exit(helpOrVersion, out);
    return;
  } catch (const CLI::ParseError &error) {
    fail(ErrorCode::Usage, "{}; see 'npuc --help'", printable(error.what()));
  }
  if (app.get_subcommands().empty())
    fail(ErrorCode::Usage, "no command was given\n\n{}", trim(app.help()));
  setThreadLimit(request.threads);
  setVerbose(request.verbose);
  if (const CLI::App &sub = *app.get_subcommands().front(); sub.get_name() == "rules")
    return dispatchRules(sub.get_subcommands().front()->get_name(), request.rules, out, err);
  dispatch(app.get_subcommands().front()->get_name(), request, out, err);
}

int report(const Error &error, std::ostream &err) {
  err << error.what() << '\n';
  return error.code() == ErrorCode::Usage ? kWrongCommandLine : kFailedJob;
}

} // namespace

int runCommandLine(std::vector<std::string> arguments, std::ostream &out, std::ostream &err) {
  try {
    execute(std::move(arguments), out, err);
    return 0;
  } catch (const Error &error) {
    return report(error, err);
  } catch (const std::bad_alloc &) {
    return report(Error(ErrorCode::OutOfMemory, "the host is out of memory"), err);
  } catch (const std::exception &error) {
    return report(Error(ErrorCode::Internal, std::string("internal error: ") + error.what()), err);
  }
}

} // namespace npuc::cli
