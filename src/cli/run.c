/* assay run */
#include <signal.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/measuring.h"
#include "cli/panel.h"
#include "jobs/audit.h"
#include "record/figures.h"
#include "report/formats/text.h"
#include "report/views/live.h"

struct settings {
    const char *output;
    word_list labels, inputs, metrics, requirements;
    struct watch_options watch;
    int format;
    bool counters, no_ledger, live, quiet;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {"range", 0, OPTION_TEXT, AT(watch.range), "NAME",
     "Audit only this phase, until its device work has completed."},
    {"kernels", 0, OPTION_FLAG, AT(watch.kernels), NULL,
     "Time every kernel on the device. This slows launch-bound work."},
    {"energy", 0, OPTION_FLAG, AT(watch.energy), NULL,
     "Measure idle power before and after the program, a few seconds in all, and give the energy "
     "above it."},
    {"counters", 0, OPTION_FLAG, AT(counters), NULL,
     "Read the hardware's counters of DRAM and L2 traffic. The program is made to wait for the "
     "device at each edge of the range."},
    {"metric", 0, OPTION_LIST, AT(metrics), "NAME",
     "With --counters, read this CUPTI metric too, if it fits the one pass. Repeatable."},
    {"python-stacks", 0, OPTION_FLAG, AT(watch.python_lines), NULL,
     "Charge device memory and the host's waits to lines of Python. This slows each allocation."},
    {"no-ledger", 0, OPTION_FLAG, AT(no_ledger), NULL,
     "Keep no ledger of device memory, which adds a little to each allocation."},
    {"no-agent", 0, OPTION_FLAG, AT(watch.no_agent), NULL,
     "Load nothing into the program, and measure from outside only."},
    WINDOW_OPTIONS(struct settings, "--duration is over"),
    {"live", 0, OPTION_FLAG, AT(live), NULL,
     "Show the running figures at the foot of the terminal. If standard error is no terminal, "
     "write a line every 10 s."},
    PROGRAM_OPTIONS(struct settings),
    REQUIRE_OPTION(struct settings, "'memory.peak_bytes<=40MiB', 'phases[step].count==10'"),
    RECORD_OPTIONS(struct settings),
    {0},
};

/* Gives the metrics between commas, once the chip is known to have them. */
static enum status list_metrics(const struct settings *settings, struct text *list,
                                struct error *error)
{
    const struct usage_rule rules[] = {
        {settings->metrics.items && !settings->counters, "--metric needs --counters"},
        {settings->counters && settings->watch.no_agent, "--counters can't go with --no-agent"},
        {settings->watch.python_lines && settings->watch.no_agent,
         "--python-stacks can't go with --no-agent"},
        {settings->counters && settings->watch.energy,
         "counting draws power, so --energy and --counters need a run each"},
    };
    const char *const *metrics = (const char *const *)settings->metrics.items;
    if (check_usage("run", rules, LENGTH(rules), error) ||
        audit_check_metrics(metrics, settings->watch.cupti, error))
        return error_status(error);
    for (; metrics && *metrics; metrics++)
        text_join(list, ",", "%s", *metrics);
    return list->failed ? FAIL_NO_MEMORY(error) : STATUS_OK;
}

static enum status check_window(const struct settings *settings, struct error *error)
{
    const struct watch_options *watch = &settings->watch;
    const struct usage_rule rules[] = {
        {watch->exit_after && !watch->duration_ns, "--exit-after needs --duration"},
        {watch_has_window(watch) && watch->range,
         "--range chooses what is audited, so --delay and --duration can't go with it"},
        {watch_has_window(watch) && settings->counters,
         "hardware counters start and stop only with the program or a --range, so --delay and "
         "--duration can't go with --counters"},
    };
    return check_usage("run", rules, LENGTH(rules), error);
}

struct onlooker {
    const struct settings *settings;
    const struct record *record;
};

static void show(UNUSED void *self, const struct live_figures *figures)
{
    struct view view = {0};
    view_live(figures, &view);
    panel_show(&view);
    view_free(&view);
}

static void close_panel(UNUSED void *self)
{
    panel_close();
}

static void announce_closing(void *self)
{
    const struct onlooker *onlooker = self;
    struct text line = {0}, path = {0};
    text_add(&line, "assay: the window has closed; ");
    text_add_shell_word(&path, onlooker->record->path);
    if (onlooker->settings->watch.exit_after) {
        text_add(&line, "ending the program");
    } else {
        text_add(&line, "the program goes on. For the figures, run:\n       assay report ");
        add_printable(&line, text_string(&path));
    }
    text_add(&line, "\n");
    text_free(&path);
    print_text(stderr, &line, 0);
}

static int run(const void *parsed, char *const *words)
{
    const struct settings *settings = parsed;
    struct error error;
    struct text metrics = {0};
    if (check_watch_options(&settings->watch, &error) || check_window(settings, &error) ||
        read_requirements("run", &settings->requirements, NULL, &error) ||
        list_metrics(settings, &metrics, &error))
        return print_error(&error);
    struct guest_request request = {words,
                                    settings->output,
                                    settings->labels.items,
                                    settings->inputs.items,
                                    settings->watch,
                                    settings->requirements.items};
    char *cupti = pin_cupti(&request.watch);
    request.watch.ledger = !settings->no_ledger;
    request.watch.counters = settings->counters ? text_string(&metrics) : NULL;
    struct guest_result result;
    struct onlooker onlooker = {settings, &result.record};
    const struct audit_observer observer = {&onlooker, settings->live ? show : NULL,
                                            settings->quiet ? NULL : announce_closing, close_panel};
    if (settings->live)
        panel_open();
    const enum status failure = audit_program(&request, &observer, &result, &error);
    panel_close();
    /* The terminal has echoed ^C, which would push the report's first line over its edge. */
    if (json_integer_value(figure_find(result.record.document, "program.stop_signal")) == SIGINT &&
        isatty(STDERR_FILENO))
        fputc('\n', stderr);
    free(cupti);
    text_free(&metrics);
    return conclude_guest(words[0], &result, failure ? &error : NULL, settings->format,
                          settings->quiet);
}

const struct command run_command = {
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT...]",
    .summary = "audit a program: time, utilisation, phases, kernels, memory, energy",
    .description = "Runs a program unchanged and audits what it costs. The report goes to standard "
                   "error, and the program's exit status is passed on.",
    .options = options,
    .settings_size = sizeof(struct settings),
    .takes_program = true,
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
