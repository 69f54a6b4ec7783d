#include <math.h>

#include "host/cli/run_flags.h"
#include "host/cli/top_view.h"
#include "host/report/table.h"

enum {
    DEFAULT_ENTRIES = 15,
    DEFAULT_WINDOW_SECONDS = 5,
    MAX_WINDOW_STEPS = 600,
    KEY_CTRL_C = 3,
    KEY_CTRL_BACKSLASH = 28,
};

static const double SHORTEST_STEP_SECONDS = 0.1;
static const char *const GROUPINGS[] = {DEFAULT_SORT_ORDER, "dso", "pid,comm", "tid,comm"};

typedef struct {
    LiveOptions options;
    uint64_t entries;
    TopView view;
    size_t grouping;
    ScreenSize drawn_size;
    bool uses_screen;
    bool has_printed;
    bool wants_stop;
} Top;

static void top_clear(Top *top)
{
    run_target_clear(&top->options.target);
    symbol_paths_clear(&top->options.paths);
    g_strfreev(top->options.sampling.events);
    g_clear_pointer(&top->view.update.profile, profile_free);
    g_free((char *)top->view.update.pull_problem);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Top, top_clear)

static bool set_window(LiveOptions *options, double seconds, GError **error)
{
    if (options->step_seconds < SHORTEST_STEP_SECONDS ||
        seconds / options->step_seconds > MAX_WINDOW_STEPS)
        return FAIL(error, STATUS_USAGE,
                    "--interval takes at least %g seconds, and --window at most %d intervals",
                    SHORTEST_STEP_SECONDS, MAX_WINDOW_STEPS);
    options->window_steps = (unsigned)fmax(1, round(seconds / options->step_seconds));
    return true;
}

static bool check_sort(const SortOrder *order, GError **error)
{
    for (unsigned i = 0; i < order->count; i++)
        if (order->keys[i] == SORT_CPU || order->keys[i] > SORT_SYMBOL)
            return FAIL(error, STATUS_USAGE,
                        "top groups by comm, pid, tid, dso and symbol; for %s, record and report",
                        sort_key_name(order->keys[i]));
    return true;
}

static bool parse(Invocation *invocation, Top *top, GError **error)
{
    LiveOptions *options = &top->options;
    double window_seconds = DEFAULT_WINDOW_SECONDS;
    const char *sort = DEFAULT_SORT_ORDER;
    g_auto(TargetFlags) target = {0};
    SamplingFlags sampling = {0};
    const FlagTable target_table = target_flags(&target, &options->target);
    FlagTable sampling_table = sampling_flags(&sampling, &options->sampling);
    for (Option *option = sampling_table.options; option->name; option++) {
        if (option->value == &sampling.call_graph)
            option->help = "dwarf[,BYTES], fp, lbr or none (the default)";
        if (option->value == &sampling.default_call_graph)
            option->help = "take call graphs, for the total of each function";
    }
    const FlagTable symbol_table = symbol_flags(&options->paths);
    const Option own[] = {
        {"interval", 'd', OPTION_NUMBER, &options->step_seconds, "SEC",
         "time between updates (default: 1)"},
        {"window", 0, OPTION_NUMBER, &window_seconds, "SEC",
         "how far back the view reaches (default: 5)"},
        {"sort", 0, OPTION_STRING, &sort, "KEY,...",
         "comm, pid, tid, dso, symbol (default: " DEFAULT_SORT_ORDER ")"},
        {"entries", 'E', OPTION_COUNT, &top->entries, "N", "rows of a printed table (default: 15)"},
        {0}};
    const Option *tables[] = {own, target_table.options, sampling_table.options,
                              symbol_table.options, NULL};
    if (!cli_parse(invocation, tables, error))
        return false;
    options->target.all_processes |= !target.processes && !target.threads && !*invocation->operands;
    if (!sampling.call_graph && !sampling.default_call_graph)
        sampling.call_graph = "none";
    return target_flags_apply(&target, invocation, &options->target, error) &&
           sampling_flags_apply(&sampling, &options->target, &options->sampling, error) &&
           symdirs_check(options->paths.symdirs, error) &&
           set_window(options, window_seconds, error) &&
           sort_order_parse(&top->view.sort, sort, error) && check_sort(&top->view.sort, error);
}

static void draw(Top *top)
{
    top->drawn_size = screen_size();
    g_autofree char *text = top_view_screen(&top->view, top->drawn_size);
    screen_draw(text);
}

static void print(Top *top)
{
    g_autofree char *text = top_view_text(&top->view, (unsigned)MIN(top->entries, INT_MAX));
    printf("%s%s", top->has_printed ? "\n" : "", text);
    top->has_printed = true;
    top->wants_stop |= fflush(stdout) != 0; /* as under `| head` */
}

static void on_start(void *context)
{
    Top *top = context;
    top->uses_screen = screen_open();
    draw(top);
}

static void on_update(void *context, LiveUpdate update)
{
    Top *top = context;
    LiveUpdate *shown = &top->view.update;
    if (top->view.is_paused) {
        profile_free(update.profile);
        return;
    }
    g_clear_pointer(&shown->profile, profile_free);
    g_free((char *)shown->pull_problem);
    *shown = update;
    shown->pull_problem = g_strdup(update.pull_problem);
    if (top->uses_screen)
        draw(top);
    else
        print(top);
}

static LiveWish on_tick(void *context)
{
    Top *top = context;
    TopView *view = &top->view;
    const char key = screen_read_key();
    top->wants_stop |= key == 'q' || key == KEY_CTRL_C || key == KEY_CTRL_BACKSLASH;
    view->is_paused ^= key == ' ';
    view->ranks_by_total ^= key == 'c' && view->has_stacks;
    view->event += key == 'e';
    if (key == 's')
        sort_order_parse(&view->sort, GROUPINGS[++top->grouping % G_N_ELEMENTS(GROUPINGS)], NULL);
    /* At once, so that another Ctrl-C works as usual if the device is slow to stop. */
    if (top->wants_stop)
        screen_close();
    const ScreenSize size = screen_size();
    if (screen_is_open() && (key || memcmp(&size, &top->drawn_size, sizeof size) != 0))
        draw(top);
    return top->wants_stop ? LIVE_STOP : key == 'z' ? LIVE_START_AFRESH : LIVE_GO_ON;
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(Top) top = {.options.step_seconds = 1, .entries = DEFAULT_ENTRIES};
    if (!parse(invocation, &top, error))
        return STATUS_OK;
    g_autoptr(Device) device = cli_open_device(invocation, error);
    if (!device)
        return STATUS_OK;
    top.view.device = link_name(device->link);
    top.view.has_stacks = top.view.ranks_by_total =
        top.options.sampling.call_graph != CALL_GRAPH_NONE;
    /* The terminal is ours, so a command gets no input, and its output goes nowhere. */
    RunUser user = run_user_on_terminal(invocation, &top.options.target);
    user.input_fd = -1;
    user.output = user.errors = NULL;
    const LiveViewer viewer = {on_start, on_update, on_tick, &top};
    g_auto(RunResult) result = {0};
    const bool ran = live_run(device, &top.options, &user, &viewer, &result, error);
    screen_close();
    if (top.uses_screen && top.view.update.profile)
        print(&top);
    if (ran)
        run_check_commands(&top.options.target, &result, error);
    return STATUS_OK;
}

const Verb verb_top = {
    .name = "top",
    .summary = "Watch a device's hottest functions, live",
    .synopsis = "[options] [-- COMMAND ARGS...]",
    .examples = "  devprof --ssh root@board top                # the whole system\n"
                "  devprof top -p surfaceflinger --root -g\n"
                "  devprof top --duration 60 --interval 10 >log.txt\n",
    .uses_device = true,
    .takes_command = true,
    .run = run,
};
