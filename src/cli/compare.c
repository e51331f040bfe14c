/* assay compare */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"
#include "base/units.h"
#include "cli/measuring.h"
#include "cli/start_hint.h"
#include "cli/tolerance.h"
#include "jobs/compare.h"
#include "tensor/mapping.h"

#define USUAL_THRESHOLD 0.02
#define USUAL_TIMEOUT_NS (3600 * SECOND)

struct settings {
    const char *output, *metric, *judge, *threshold, *cache, *cache_file, *cache_tensor;
    struct optional_count pairs, warmup, seed;
    int64_t budget_ns;
    word_list prepare, check_keys, check_files, labels, inputs, requirements;
    bool check_stdout, higher_is_better, quiet;
    struct tolerance_options tolerance;
    struct watch_options watch;
    int format;
};

#define AT(field) offsetof(struct settings, field)
#define JUDGED "wall|cpu|host-memory|device-memory|energy"
#define CACHE_STATES "warm|evicted|warm,evicted|evicted,warm"

static const struct option options[] = {
    {"check-stdout", 0, OPTION_FLAG, AT(check_stdout), NULL, "Every run must print the same."},
    {"check-key", 0, OPTION_LIST, AT(check_keys), "KEY",
     "Every run's JSON must have the same value here. Repeatable."},
    {"check-file", 0, OPTION_LIST, AT(check_files), "PATH",
     "Every run must write the same file. Tensor files are compared as tensors. Repeatable."},
    TOLERANCE_OPTIONS(struct settings, tolerance),
    {"range", 0, OPTION_TEXT, AT(watch.range), "NAME", "Measure only this phase of each run."},
    {"metric", 0, OPTION_TEXT, AT(metric), "KEY",
     "Judge this number from the JSON that each run prints."},
    {"higher-is-better", 0, OPTION_FLAG, AT(higher_is_better), NULL,
     "--metric is a rate, not a time."},
    {"judge", 0, OPTION_TEXT, AT(judge), JUDGED, "Judge this measurement. The default is wall."},
    REQUIRE_OPTION(struct settings, SPEED_EXAMPLES),
    {"threshold", 0, OPTION_TEXT, AT(threshold), "SHARE",
     "A difference up to this is the same: 0.5% or 0.005. The default is 2%."},
    {"pairs", 0, OPTION_COUNT, AT(pairs), "N", "Run exactly this many pairs, at most 10000."},
    {"budget", 0, OPTION_DURATION, AT(budget_ns), "TIME",
     "Give up on a clear verdict after this long. The default is 30 s, or longer if slow commands "
     "need that for about 20 pairs."},
    {"warmup", 'w', OPTION_COUNT, AT(warmup), "N",
     "Run each command this often before measuring. The default is 1."},
    {"prepare", 'p', OPTION_LIST, AT(prepare), "COMMAND",
     "Run this in a shell before each run, unmeasured. Give it once, or once for each command."},
    {"timeout", 0, OPTION_DURATION, AT(watch.timeout_ns), "TIME",
     "Fail if a run takes longer. The default is 1h."},
    {"seed", 0, OPTION_COUNT, AT(seed), "N", "Repeat the order of an earlier comparison."},
    {"cache", 0, OPTION_TEXT, AT(cache), "warm,evicted",
     "Compare in each of these page-cache states of --cache-file."},
    {"cache-file", 0, OPTION_TEXT, AT(cache_file), "FILE", "The file to warm or evict."},
    {"cache-tensor", 0, OPTION_TEXT, AT(cache_tensor), "NAME", "Only this tensor's bytes of it."},
    {"no-agent", 0, OPTION_FLAG, AT(watch.no_agent), NULL,
     "Load nothing into the programs. Their digests then go unchecked."},
    {"no-sensors", 0, OPTION_FLAG, AT(watch.no_sensors), NULL,
     "Don't measure device memory and energy, which takes 0.2 s after each run on a GPU."},
    RECORD_OPTIONS(struct settings),
    {0},
};

static enum status check_combination(const struct settings *settings, size_t arms,
                                     struct error *error)
{
    const struct tolerance_options *tolerance = &settings->tolerance;
    const struct usage_rule rules[] = {
        PAIRS_RULES(settings->pairs, settings->budget_ns),
        {settings->warmup.value > PAIRED_MOST_PAIRS, "--warmup takes a number up to 10000"},

        {settings->metric && settings->judge,
         "--metric and --judge both say what to judge; give one"},
        {settings->higher_is_better && !settings->metric, "--higher-is-better needs --metric"},
        {settings->prepare.count > 1 && settings->prepare.count != arms,
         "--prepare must be given once, or once for each command"},
        {!settings->cache != !settings->cache_file, "--cache and --cache-file go together"},
        {settings->cache_tensor && !settings->cache_file,
         "--cache-tensor needs --cache and --cache-file"},
        {MAX(settings->check_keys.count, settings->check_files.count) > PLAN_MOST_CHECKS,
         "at most 64 keys and 64 files can be checked"},
        {(tolerance->absolute.given || tolerance->relative.given) && !settings->check_files.count &&
             !settings->check_keys.count,
         "--atol and --rtol need --check-file or --check-key"},
        {(tolerance->ulp.given || tolerance->psnr_db.given) && !settings->check_files.count,
         "--ulp and --psnr need --check-file"},
    };
    if (check_usage("compare", rules, LENGTH(rules), error))
        return error_status(error);
    return check_watch_options(&settings->watch, error);
}

static enum status make_plan(const struct settings *settings, char *const *commands,
                             struct plan *plan, struct error *error)
{
    static const enum cache_state states[][2] = {{CACHE_UNTOUCHED},
                                                 {CACHE_WARM},
                                                 {CACHE_EVICTED},
                                                 {CACHE_WARM, CACHE_EVICTED},
                                                 {CACHE_EVICTED, CACHE_WARM}};
    int judged = settings->metric ? METRIC_PRINTED : METRIC_WALL, cache = -1;
    *plan = (struct plan){
        .paired = {.seed =
                       settings->seed.given ? settings->seed.value : (uint32_t)random_fresh_seed(),
                   .warmup = settings->warmup.given ? settings->warmup.value : 1,
                   .pairs = settings->pairs.value,
                   .budget_ns = settings->budget_ns,
                   .higher_is_better = settings->higher_is_better},
        .metric_key = settings->metric,
        .range = settings->watch.range,
        .check_stdout = settings->check_stdout,
        .tolerance = tolerance_of(&settings->tolerance),
    };
    for (; *commands; commands++)
        plan->commands[plan->paired.arms++] = *commands;
    if (check_combination(settings, plan->paired.arms, error) ||
        read_threshold(settings->threshold, USUAL_THRESHOLD, &plan->paired.threshold, error) ||
        read_choice("judge", JUDGED, settings->judge, &judged, error) ||
        read_requirements("compare", &settings->requirements, &plan->requirement, error) ||
        read_choice("cache", CACHE_STATES, settings->cache, &cache, error))
        return error_status(error);
    if (settings->watch.no_sensors && (judged == METRIC_DEVICE_MEMORY || judged == METRIC_ENERGY))
        return FAIL(error, STATUS_BAD_INPUT, "drop --no-sensors",
                    "what --judge names needs the sensors");
    plan->judged = judged;

    memcpy(plan->conditions, states[cache + 1], sizeof plan->conditions);
    plan->condition_count = plan->conditions[1] ? 2 : 1;
    for (size_t i = 0; i < settings->check_keys.count; i++)
        plan->check_keys[i] = settings->check_keys.items[i];
    for (size_t i = 0; i < settings->check_files.count; i++)
        plan->check_files[i] = settings->check_files.items[i];
    return STATUS_OK;
}

static void show_progress(const struct plan *plan, const struct compare_progress *progress)
{
    static int64_t next_ns;
    if (progress->elapsed_ns < next_ns)
        return;
    next_ns = progress->elapsed_ns + 50 * MILLISECOND;
    const struct paired_turn *turn = &progress->turn;
    const uint64_t rounds = turn->warmup ? plan->paired.warmup : plan->paired.pairs;
    fprintf(stderr, "\r\033[K%s%s%s %s%s%s, running %c (%.0f s)",
            progress->condition ? progress->condition : "", progress->condition ? ": " : "",
            turn->warmup ? "warm-up" : "pair", format_number((double)turn->round + 1).text,
            rounds ? " of " : "", rounds ? format_number((double)rounds).text : "",
            arm_letter(turn->arm), ns_seconds(progress->elapsed_ns));
}

/* A run that fails is the last. */
static void hint_about_last_run(const json_t *document, const struct plan *plan)
{
    const json_t *runs = json_object_get(document, "runs");
    const json_t *last = json_array_get(runs, json_array_size(runs) - 1);
    if (json_integer_value(json_object_get(last, "exit_status")) == RUN_EXIT_NOT_FOUND)
        hint_about_command(plan->commands[*json_get_text(last, "arm") - arm_letter(0)]);
}

static int compare(const void *parsed, char *const *commands)
{
    const struct settings *settings = parsed;
    struct error error;
    struct compare_request request = {
        .output = settings->output,
        .labels = settings->labels.items,
        .inputs = settings->inputs.items,
        .requirements = settings->requirements.items,
        .cache_file = settings->cache_file,
        .cache_tensor = settings->cache_tensor,
        .watch = settings->watch,
        .show_progress = isatty(STDERR_FILENO) && !settings->quiet ? show_progress : NULL,
    };
    if (make_plan(settings, commands, &request.plan, &error))
        return print_error(&error);
    for (size_t arm = 0; settings->prepare.count && arm < request.plan.paired.arms; arm++)
        request.prepare[arm] = settings->prepare.items[arm % settings->prepare.count];
    request.watch.timeout_ns =
        settings->watch.timeout_ns ? settings->watch.timeout_ns : USUAL_TIMEOUT_NS;
    /* Hooks would cost an arm with many launches more than one with few. Only a range needs them.
     */
    request.watch.uncounted = !request.watch.range;

    mapping_allow();
    struct compare_result result;
    const enum status failure = compare_commands(&request, &result, &error);
    if (request.show_progress && result.began)
        fputs("\r\033[K", stderr);
    int status = exit_status_of(&result.record);
    if (result.began && !settings->quiet)
        status = print_record(stdout, &result.record, settings->format, false, status);
    if (failure)
        status = print_error(&error);
    hint_about_last_run(result.record.document, &request.plan);
    print_refusal(&result.record);
    record_close(&result.record);
    return result.interruption ? 128 + result.interruption : status;
}

const struct command compare_command = {
    .name = "compare",
    .operands = "'BASELINE' 'CANDIDATE'...",
    .summary = "is a change still right, and really faster? Paired runs of commands",
    .description =
        "Runs up to 26 commands in fresh processes, in balanced random order, until it is "
        "clear whether each candidate is faster than the baseline. A candidate whose "
        "output differs gets no verdict. A command may begin with VAR=value.",
    .options = options,
    .settings_size = sizeof(struct settings),
    .fewest_operands = 2,
    .most_operands = PAIRED_MOST_ARMS,
    .run = compare,
};
