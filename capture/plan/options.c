#include "capture/plan/options.h"

#include <argp.h>
#include <strings.h>
#include <unistd.h>

#include "capture/hardware/sysfs.h"
#include "common/say.h"
#include "snapshot/board.h"
#include "snapshot/symbol_list.h"

enum {
    /* The first five are in the order of enum cst_filter_role, the next five of enum
     * cst_capture_task. */
    RANGE = 256,
    EXCLUDE,
    START,
    STOP,
    STOP_ON,
    LIST,
    AS_BOARD,
    CHECK,
    DRY_RUN,
    RESTORE,
    ROOT,
    USER,
    KERNEL,
    EL,
    SINK,
    BUFFER_SIZE,
    MAX_SIZE,
    STROBE,
    SLOWER_THAN,
    CYCLES,
    TIMESTAMP_PERIOD,
    STM,
    ELF,
    DUMP,
    READY_FILE,
    HOST,
    RECOVER,
    RUN_AS,
    LOSSLESS,
    BRANCH_BROADCAST,
    EXIT_STATUS,
    NO_PTRACE,
    ALL,
    ARM,
    JSON,

    COUNTER_LIMIT = 0xffff,
    THRESHOLD_LIMIT = 0xfff,
    FRAME_SIZE = 16,
};

static const struct argp_option options[] = {
    { NULL, 0, NULL, 0, "What to trace:", 1 },
    { "pid", 'p', "PID", 0, "a running process and its children, until it ends", 0 },
    { "duration", 'd', "SECONDS", 0, "end after this long", 0 },
    { "cpu", 'C', "LIST", 0, "only these CPUs, as in 0,2-3; COMMAND runs on them", 0 },
    { "user", USER, NULL, 0, "only user code", 0 },
    { "kernel", KERNEL, NULL, 0, "only the kernel", 0 },
    { "el", EL, "LIST", 0, "only these exception levels: 0, 1, 2, 3, and secure s0, s1, s2", 0 },
    { "stm", STM, "only", OPTION_ARG_OPTIONAL, "software trace from the STM too, or alone", 0 },
    { NULL, 0, NULL, 0, "Filters. WHAT is SYMBOL, SYMBOL@FILE, FILE, 0xA or 0xA-0xB:", 2 },
    { "range", RANGE, "WHAT", 0, "trace only this code", 0 },
    { "exclude", EXCLUDE, "WHAT", 0, "trace all but this code", 0 },
    { "start", START, "WHAT", 0, "a CPU starts tracing when it runs this", 0 },
    { "stop", STOP, "WHAT", 0, "a CPU stops tracing when it runs this", 0 },
    { "stop-on", STOP_ON, "WHAT", 0,
      "flight recorder: end when this runs, and keep what led to it. Also the kernel's oops, "
      "warning or panic",
      0 },
    { "slower-than", SLOWER_THAN, "CYCLES", 0,
      "with --stop-on NAME: end at the first call of NAME that takes longer, and keep that call",
      0 },
    { "strobe", STROBE, "WINDOW/PERIOD", 0, "trace WINDOW cycles out of every PERIOD cycles", 0 },
    { NULL, 0, NULL, 0, "Where it goes:", 3 },
    { "output", 'o', "PATH", 0,
      "the snapshot: a directory (default: snapshot), FILE.tar, FILE.tar.zst, or - for a tar on "
      "stdout. An earlier one is kept as PATH.N",
      0 },
    { "sink", SINK, "NAME", 0, "this sink, or these (default: the largest that each CPU reaches)",
      0 },
    { "buffer-size", BUFFER_SIZE, "SIZE", 0, "of an ETR, as in 256M (default: 32M)", 0 },
    { "lossless", LOSSLESS, NULL, 0, "pause the workload and drain the sink before it wraps", 0 },
    { "max-size", MAX_SIZE, "SIZE", 0, "end at this much trace", 0 },
    { "arm", ARM, NULL, 0,
      "to outlast a panic: save all but the trace, exit, and leave the kernel traced", 0 },
    { "recover", RECOVER, "DIR", 0,
      "add the trace to what --arm saved, after a panic or without one", 0 },
    { NULL, 0, NULL, 0, "What goes with it:", 4 },
    { "cycles", CYCLES, "N", OPTION_ARG_OPTIONAL, "cycle counts, at least N apart (default: 256)",
      0 },
    { "timestamp-period", TIMESTAMP_PERIOD, "CYCLES", 0,
      "between timestamps (default: 4096; with a filter 0, for only at exceptions and syncs)", 0 },
    { "branch-broadcast", BRANCH_BROADCAST, NULL, 0, "the address of every branch target", 0 },
    { "elf", ELF, "FILE[@BASE]", 0, "code that Linux cannot see, such as firmware", 0 },
    { "dump", DUMP, "FILE@ADDRESS", 0, "the same, as raw memory", 0 },
    { "all", ALL, NULL, 0, "also the private files and generated code of processes outside COMMAND",
      0 },
    { NULL, 0, NULL, 0, "The board:", 5 },
    { "host", HOST, "[USER@]HOST", 0,
      "capture on that board through ssh, and leave the snapshot here", 0 },
    { "board", 'b', "NAME|FILE", 0, "default: the one that the device tree names, or none", 0 },
    { "list", LIST, NULL, 0, "show the devices and their paths", 0 },
    { "as-board", AS_BOARD, NULL, 0, "with --list: as the first draft of a board file", 0 },
    { "check", CHECK, NULL, 0, "test the board, and say what to fix", 0 },
    { "json", JSON, NULL, 0, "with --check: as JSON, to attach to a bug report", 0 },
    { "dry-run", DRY_RUN, NULL, 0, "print every write without doing it", 0 },
    { "restore", RESTORE, NULL, 0, "put the devices back after a run that was killed", 0 },
    { "root", ROOT, "DIR", 0, "use sys/, dev/ and proc/ under DIR, a copy of a board's tree", 0 },
    { NULL, 0, NULL, 0, "For scripts:", 6 },
    { "ready-file", READY_FILE, "FILE", 0, "created once tracing is on", 0 },
    { "exit-status", EXIT_STATUS, NULL, 0, "exit with COMMAND's status if that is not 0", 0 },
    { "run-as", RUN_AS, "USER", 0, "run COMMAND as this user: a name, UID or UID:GID", 0 },
    { "no-ptrace", NO_PTRACE, NULL, 0, "for a COMMAND that uses ptrace itself, such as gdb", 0 },
    { 0 },
};

static void expect(bool valid, const struct argp_state *state, int key, const char *text,
                   const char *what)
{
    if (valid)
        return;

    const struct argp_option *option = options;

    while (option->key != key)
        option++;
    cst_say("--%s takes %s, not \"%s\"", option->name, what, text);
    argp_state_help(state, stderr, ARGP_HELP_STD_ERR);
}

static bool parse_levels(const char *text, unsigned *levels)
{
    static const char *const names[] = { "0", "1", "2", NULL, "s0", "s1", "s2", "3" };
    char *copy = cst_copy(text), *rest = copy;
    bool valid = true, any = false;

    for (const char *item; valid && (item = strsep(&rest, ", "));) {
        if (!*item)
            continue;
        item += strncasecmp(item, "el", 2) ? 0 : 2;
        valid = false;
        for (unsigned i = 0; i < CST_LENGTH(names); i++)
            if (names[i] && !strcasecmp(item, names[i])) {
                *levels |= 1U << i;
                any = valid = true;
            }
    }
    free(copy);
    return valid && any;
}

static bool parse_strobe(const char *text, struct cst_request *request)
{
    char *copy = cst_copy(text), *rest = copy;
    const char *first = strsep(&rest, "/");
    uint64_t window = 0, period = 0;
    bool valid = rest && cst_parse_number(first, &window) && cst_parse_number(rest, &period) &&
                 window && window <= COUNTER_LIMIT && period / window >= 2 &&
                 period / window <= COUNTER_LIMIT;

    free(copy);
    if (valid) {
        request->strobe_window = (uint32_t)window;
        request->strobe_periods = (uint32_t)((period + window / 2) / window);
    }
    return valid;
}

static bool parse_duration(const char *text, uint64_t *ns)
{
    char *end;
    double seconds = strtod(text, &end);

    if (!(seconds >= 1e-6 && seconds < 1e9) || (*end && strcmp(end, "s") != 0))
        return false;
    *ns = (uint64_t)(seconds * 1e9);
    return true;
}

static bool parse_extra_code(const char *text, bool is_elf, struct cst_request *request)
{
    struct cst_extra_code code = { .path = cst_copy(text), .is_elf = is_elf };
    char *at = strrchr(code.path, '@');

    if (at && access(text, F_OK) < 0 && cst_parse_hex(at + 1, &code.address)) {
        *at = '\0';
        code.has_address = true;
    }
    CST_APPEND(request->extra_code, code);
    return *code.path && (is_elf || code.has_address);
}

static bool parse_within(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    return cst_parse_number(text, number) && *number >= least && *number <= most;
}

static void set_task(struct cst_request *request, enum cst_capture_task task,
                     struct argp_state *state)
{
    bool listing = request->task == CST_TASK_LIST || request->task == CST_TASK_AS_BOARD;

    if (listing && (task == CST_TASK_LIST || task == CST_TASK_AS_BOARD))
        task = CST_MAX(task, request->task);
    else if (request->task != CST_TASK_CAPTURE && request->task != task)
        argp_error(state, "choose one of --list, --check, --dry-run and --restore");
    request->task = task;
}

static void parse_value(int key, const char *text, struct argp_state *state)
{
    struct cst_request *request = state->input;
    uint64_t number = 0;

    switch (key) {
    case 'p':
        expect(parse_within(text, 1, INT32_MAX, &number), state, key, text, "a process ID");
        request->pid = (int)number;
        break;
    case 'd':
        expect(parse_duration(text, &request->duration), state, key, text, "seconds, such as 0.5");
        break;
    case 'C':
        expect(cst_parse_set(text, &request->cpus), state, key, text, "a list such as 0,2-3");
        break;
    case EL:
        expect(parse_levels(text, &request->levels), state, key, text,
               "a list of 0, 1, 2, 3, s0, s1 and s2");
        break;
    case BUFFER_SIZE:
    case MAX_SIZE:
        expect(cst_parse_size(text, &number) && number >= FRAME_SIZE, state, key, text,
               "a size such as 64M");
        *(key == MAX_SIZE ? &request->max_size : &request->buffer_size) = number;
        break;
    case STROBE:
        expect(parse_strobe(text, request), state, key, text,
               "a window of 1 to 65535 cycles and a period 2 to 65535 times as long, as in "
               "5000/500000");
        break;
    case SLOWER_THAN:
        expect(parse_within(text, 1, (COUNTER_LIMIT + 1ULL) * COUNTER_LIMIT, &request->slower_than),
               state, key, text, "cycles, from 1 to the 4294901760 that two counters hold");
        break;
    case CYCLES:
        number = CST_DEFAULT_CYCLE_THRESHOLD;
        expect(!text || parse_within(text, 1, THRESHOLD_LIMIT, &number), state, key, text,
               "1 to 4095");
        request->cycle_threshold = (uint32_t)number;
        break;
    case TIMESTAMP_PERIOD:
        expect(parse_within(text, 0, COUNTER_LIMIT, &number), state, key, text, "0 to 65535");
        request->timestamp_period = (int)number;
        break;
    case STM:
        expect(!text || !strcasecmp(text, "only"), state, key, text, "nothing, or =only");
        request->stm = true;
        request->stm_only = text;
        break;
    default:
        expect(parse_extra_code(text, key == ELF, request), state, key, text,
               key == ELF ? "FILE or FILE@0xBASE" : "FILE@0xADDRESS");
    }
}

static const char **text_field(struct cst_request *request, int key)
{
    switch (key) {
    case 'o':
        return &request->output;
    case 'b':
        return &request->board;
    case ROOT:
        return &request->root;
    case READY_FILE:
        return &request->ready_file;
    case HOST:
        return &request->host;
    case RECOVER:
        return &request->recover;
    default:
        return &request->run_as;
    }
}

/* NULL if the option is not a plain flag. */
static bool *flag_field(struct cst_request *request, int key)
{
    switch (key) {
    case LOSSLESS:
        return &request->lossless;
    case BRANCH_BROADCAST:
        return &request->branch_broadcast;
    case NO_PTRACE:
        return &request->no_ptrace;
    case EXIT_STATUS:
        return &request->exit_status;
    case ALL:
        return &request->all;
    case ARM:
        return &request->arm;
    case JSON:
        return &request->json;
    default:
        return NULL;
    }
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct cst_request *request = state->input;
    bool *flag = flag_field(request, key);

    if (key == ARGP_KEY_ARG) {
        /* The rest of the line is the command's, options and all. */
        request->command = &state->argv[state->next - 1];
        state->next = state->argc;
    } else if (key == ARGP_KEY_END) {
        if (cst_request_conflict(request))
            argp_error(state, "%s", cst_request_conflict(request));
        CST_EACH (filter, request->filters)
            filter->timed = filter->role == CST_FILTER_STOP_ON && request->slower_than;
    } else if (key >= RANGE && key <= STOP_ON) {
        expect(*text, state, key, text, "a symbol, a file or addresses");
        CST_APPEND(
            request->filters,
            (struct cst_filter){ .role = (enum cst_filter_role)(key - RANGE), .text = text });
    } else if (key >= LIST && key <= RESTORE) {
        set_task(request, (enum cst_capture_task)(CST_TASK_LIST + key - LIST), state);
    } else if (key == USER || key == KERNEL) {
        request->levels |= key == USER ? CST_LEVEL_USER : CST_LEVEL_KERNEL;
    } else if (key == SINK) {
        for (const char *name; (name = strsep(&text, ","));)
            CST_APPEND(request->sinks, name);
    } else if (key == 'o' || key == 'b' || key == ROOT || (key >= READY_FILE && key <= RUN_AS)) {
        expect(*text, state, key, text, "a name");
        *text_field(request, key) = text;
    } else if (flag) {
        *flag = true;
    } else if (key == 'p' || key == 'd' || key == 'C' || (key >= EL && key <= DUMP)) {
        parse_value(key, text, state);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static char *add_boards_to_help(int key, const char *text, void *input)
{
    struct cst_board *board;
    char *help = NULL;

    (void)input;
    if (key != ARGP_KEY_HELP_POST_DOC)
        return (char *)text;
    cst_extend(&help, "", "Boards:");
    for (size_t i = 0; (board = cst_board_built_in(i)); i++) {
        cst_extend(&help, "\n", "  %-18s%s", board->name, board->description);
        cst_board_close(board);
    }
    cst_extend(&help, "\n\n", "%s", text);
    return help;
}

void cst_request_parse(struct cst_request *request, int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .help_filter = add_boards_to_help,
        .args_doc = "[-- COMMAND...]",
        .doc =
            "Capture CoreSight trace into a snapshot for cs-decode. It traces COMMAND, or --pid, "
            "or for --duration, or else until Ctrl-C or SIGTERM. SIGUSR1 writes a numbered "
            "snapshot and goes on.\v"
            "Examples:\n"
            "  cs-capture --check\n"
            "  cs-capture --user -- ./program\n"
            "  cs-capture --host root@juno -o run.tar.zst -- ./program\n"
            "  cs-capture --range parse@libfoo.so --lossless -- ./program\n"
            "  cs-capture --user --stop-on handle_request --slower-than 100000 -- ./server\n"
            "  cs-capture --kernel --stop-on oom_kill_process\n\n"
            "Exit status: 0 done; 1 failed, or nothing was captured; 2 wrong usage; 3 trace was "
            "lost under --lossless. COMMAND's own status is reported, and is the tool's only with "
            "--exit-status.",
    };

    *request = (struct cst_request){
        .root = "", .output = "snapshot", .tar_stream = -1, .link = -1, .timestamp_period = -1
    };
    argp_program_version = "cs-capture " CST_VERSION;
    argp_err_exit_status = CST_EXIT_USAGE;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, request);
    if (!request->levels)
        request->levels = CST_LEVELS_DEFAULT;
    if (!strcmp(request->root, "/"))
        request->root = "";
}
