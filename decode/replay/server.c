#include "decode/replay/server.h"

#include <inttypes.h>

#include "decode/replay/command.h"
#include "decode/replay/documents.h"
#include "decode/replay/monitor.h"

enum {
    THUMB_IN_CPSR = 1 << 5,
    THUMB_IN_XPSR = 1 << 24,
};

struct server {
    struct cst_connection gdb;
    struct cst_replay *replay;
    struct cst_error *err;
    bool failed;
    const struct cst_track *selected, *resumed; /* by Hg and by Hc; NULL for the running one */
    char *document;                             /* that gdb is reading in parts */

    /* These last until gdb shows the user a stop, at which it always asks for the threads. */
    const char *held_stop; /* the answer to the next resumption, which moves nothing */
    struct cst_gdb_command command;
};

static void refuse(struct server *server, const char *ignored)
{
    (void)ignored;
    cst_reply(&server->gdb, "E01");
}

static void agree(struct server *server, const char *ignored)
{
    (void)ignored;
    cst_reply(&server->gdb, "OK");
}

static void tell_features(struct server *server, const char *ignored)
{
    (void)ignored;
    cst_reply(&server->gdb,
              "PacketSize=%x;QStartNoAckMode+;ReverseStep+;ReverseContinue+;swbreak+;hwbreak+;"
              "vContSupported+;qXfer:features:read+;qXfer:threads:read+;qXfer:libraries-svr4:read+;"
              "qXfer:auxv:read+;qXfer:traceframe-info:read+",
              CST_PACKET_SIZE);
}

static void stop_acks(struct server *server, const char *rest)
{
    server->gdb.without_acks = true;
    agree(server, rest);
}

/* gdb asks only if it has a file of its own, which is then taken for the main program. */
static void tell_offsets(struct server *server, const char *ignored)
{
    struct cst_memory_layout *layout = &server->replay->layout;

    (void)ignored;
    layout->main_is_fixed = layout->main;
    server->replay->machine_track = NULL;
    if (layout->main && layout->main_bias)
        cst_reply(&server->gdb, "TextSeg=%" PRIx64,
                  layout->main->binary->elf->base + layout->main_bias);
}

/* ---- Threads ---- */

/* Reads an ID. NULL is for "any" and "all". False if there is no such thread. */
static bool take_thread(const struct server *server, const char **text,
                        const struct cst_track **track)
{
    uint64_t id = 0;

    *track = NULL;
    if (!strncmp(*text, "-1", 2))
        *text += 2;
    else if (!cst_take_hex(text, &id, ""))
        return false;
    if (id)
        *track = cst_table_get(&server->replay->tracks_by_id, id, 0);
    if (!cst_stack_now(server->replay, *track))
        *track = NULL;
    return !id || *track;
}

static void select_thread(struct server *server, const char *rest)
{
    (take_thread(server, &rest, &server->selected) ? agree : refuse)(server, rest);
}

static void select_resumed(struct server *server, const char *rest)
{
    (take_thread(server, &rest, &server->resumed) ? agree : refuse)(server, rest);
}

static void tell_if_alive(struct server *server, const char *rest)
{
    const struct cst_track *track;

    take_thread(server, &rest, &track);
    (track && cst_can_show(server->replay, track) ? agree : refuse)(server, rest);
}

static void tell_thread(struct server *server, const char *rest)
{
    if (!*rest)
        cst_reply(&server->gdb, "QC%" PRIx32,
                  cst_thread_id(server->replay, cst_running_track(server->replay)));
}

/* ---- Registers and memory ---- */

static const struct cst_machine *selected_machine(const struct server *server)
{
    return cst_machine_of(server->replay,
                          server->selected ? server->selected : cst_running_track(server->replay));
}

static void put_register(struct server *server, bool known, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++) {
        if (known)
            cst_reply_hex(&server->gdb, &(uint8_t){ (uint8_t)(value >> 8 * i) }, 1);
        else
            cst_reply_bytes(&server->gdb, "xx", 2);
    }
}

static void tell_registers(struct server *server, const char *ignored)
{
    const struct cst_replay *replay = server->replay;
    const struct cst_architecture *arch = replay->arch;
    const struct cst_replay_registers *registers = &selected_machine(server)->registers;

    (void)ignored;
    for (unsigned i = 0; i <= arch->pc; i++)
        put_register(server, registers->known >> i & 1, registers->values[i], arch->word_size);
    /* In AArch32 gdb must have the status register, for its T bit. */
    put_register(server, arch->aarch32,
                 replay->m_profile ? THUMB_IN_XPSR : registers->thumb * THUMB_IN_CPSR, 4);
    put_register(server, true, replay->history.position.instruction + 1, 8);
}

static void tell_memory(struct server *server, const char *rest)
{
    uint8_t bytes[CST_PACKET_SIZE / 2];
    uint64_t address, size;

    if (!cst_take_hex(&rest, &address, ",") || !cst_take_hex(&rest, &size, "") ||
        !(size = cst_machine_read(selected_machine(server), address, bytes,
                                  (size_t)CST_MIN(size, sizeof bytes))))
        refuse(server, rest);
    else
        cst_reply_hex(&server->gdb, bytes, (size_t)size);
}

/* ---- Documents ---- */

static void tell_part(struct server *server, const char *rest,
                      char *(*describe)(struct cst_replay *))
{
    uint64_t offset, size;

    if (!cst_take_hex(&rest, &offset, ",") || !cst_take_hex(&rest, &size, "")) {
        refuse(server, rest);
        return;
    }
    if (!offset || !server->document) {
        free(server->document);
        server->document = describe(server->replay);
    }

    size_t whole = strlen(server->document);

    offset = CST_MIN(offset, whole);
    size = CST_MIN(CST_MIN(size, whole - offset), (uint64_t)CST_PACKET_SIZE / 2);
    cst_reply(&server->gdb, offset + size < whole ? "m" : "l");
    cst_reply_bytes(&server->gdb, server->document + offset, (size_t)size);
}

static void tell_target(struct server *server, const char *rest)
{
    tell_part(server, rest, cst_describe_target);
}

static void tell_threads(struct server *server, const char *rest)
{
    server->held_stop = NULL;
    server->command = (struct cst_gdb_command){ 0 };
    tell_part(server, rest, cst_describe_threads);
}

static void tell_known_memory(struct server *server, const char *rest)
{
    tell_part(server, rest, cst_describe_known_memory);
}

/* gdb calls memory unavailable only in a trace frame, so the position serves as number 0. */
static void select_trace_frame(struct server *server, const char *number)
{
    cst_reply(&server->gdb, strcmp(number, "0") ? "F-1" : "F0T1");
}

static void tell_libraries(struct server *server, const char *rest)
{
    server->replay->layout.changed = false;
    tell_part(server, rest, cst_describe_libraries);
}

/* Once it knows where the loader is, gdb steps through the binding of a library's function. */
static void tell_loader(struct server *server, const char *rest)
{
    const struct cst_loaded_file *loader = cst_loader_of(&server->replay->layout);
    uint64_t vector[] = { AT_BASE, loader ? loader->bias : 0, AT_NULL, 0 };

    cst_reply(&server->gdb, "l");
    for (size_t i = 0; loader && !strncmp(rest, "0,", 2) && i < CST_LENGTH(vector); i++)
        for (unsigned byte = 0; byte < server->replay->arch->word_size; byte++)
            cst_reply_bytes(&server->gdb, &(char){ (char)(vector[i] >> 8 * byte) }, 1);
}

/* ---- Moving ---- */

static void change_breakpoint(struct server *server, const char *rest)
{
    bool wanted = server->gdb.packet[0] == 'Z';
    uint64_t kind, address;
    bool done = cst_take_hex(&rest, &kind, ",") && kind <= 1 /* the others watch data */ &&
                cst_take_hex(&rest, &address, ",") &&
                cst_set_breakpoint(&server->replay->breakpoints, address, wanted);

    (done ? agree : refuse)(server, rest);
}

/* If files have moved, gdb is told that first, and resumes by itself. */
static void report_stop(struct server *server, const char *stop)
{
    struct cst_replay *replay = server->replay;

    server->held_stop = replay->layout.changed ? stop : NULL;
    server->selected = NULL;
    cst_reply(&server->gdb, "%sthread:%" PRIx32 ";", replay->layout.changed ? "T05library:;" : stop,
              cst_thread_id(replay, cst_running_track(replay)));
    replay->layout.changed = false;
}

static void tell_stop(struct server *server, const char *ignored)
{
    (void)ignored;
    server->replay->layout.changed = false;
    report_stop(server, "T05");
}

static void resume(struct server *server, struct cst_move move)
{
    const char *stop = server->held_stop ? server->held_stop
                                         : cst_resume_command(server->replay, &server->command,
                                                              move, &server->gdb, server->err);

    server->failed = !stop;
    if (stop)
        report_stop(server, stop);
}

/* c, s, bc and bs. A signal or an address to resume with is ignored. */
static void resume_simply(struct server *server, const char *ignored)
{
    const char *packet = server->gdb.packet;
    bool backwards = *packet == 'b';

    (void)ignored;
    resume(server, (struct cst_move){ .track = server->resumed,
                                      .step = strchr("sS", packet[backwards]),
                                      .backwards = backwards,
                                      .alone = server->resumed });
}

static void tell_actions(struct server *server, const char *ignored)
{
    (void)ignored;
    cst_reply(&server->gdb, "vCont;c;C;s;S");
}

/* Such as "s:11a;c". gdb names the thread that it steps first. */
static void resume_by_actions(struct server *server, const char *rest)
{
    struct cst_move move = { .step = *rest == 's' || *rest == 'S' };

    rest += strcspn(rest, ":;");
    if (*rest == ':') {
        rest++;
        take_thread(server, &rest, &move.track);
    }
    move.alone = move.track && !*rest;
    resume(server, move);
}

static void run_monitor_command(struct server *server, const char *hex)
{
    struct cst_replay *replay = server->replay;
    char *command = cst_text_of_hex(hex);
    struct cst_error err;

    if (command && !strcmp(command, "enter")) {
        server->command.enters_handlers = true;
    } else if (command && !strcmp(command, "to-entry")) {
        server->command.finishes_backwards = true;
    } else if (command && !strncmp(command, "level ", strlen("level "))) {
        server->command.level = strtoul(command + strlen("level "), NULL, 10);
    } else if (command && !strcmp(command, "report")) { /* for gdb to catch up with a jump */
        server->held_stop = "T00";
    } else if (!command || cst_run_monitor_command(replay, &server->gdb, command, &err) < 0) {
        cst_tell_user(&server->gdb, "%s", command ? err.message : "the command is not in hex");
        server->failed = cst_return_to(&replay->history, replay->history.position, server->err) < 0;
    } else {
        server->selected = NULL;
    }
    agree(server, hex);
    free(command);
}

static void leave(struct server *server, const char *rest)
{
    if (server->gdb.packet[0] != 'k') {
        agree(server, rest);
        cst_send_reply(&server->gdb);
    }
    server->gdb.closed = true;
}

static const struct {
    const char *start;
    void (*answer)(struct server *, const char *rest);
} packets[] = {
    { "?", tell_stop },
    { "bc", resume_simply },
    { "bs", resume_simply },
    { "c", resume_simply },
    { "C", resume_simply },
    { "D", leave },
    { "g", tell_registers },
    { "G", refuse },
    { "Hc", select_resumed },
    { "Hg", select_thread },
    { "k", leave },
    { "m", tell_memory },
    { "M", refuse },
    { "P", refuse },
    { "qC", tell_thread },
    { "qOffsets", tell_offsets },
    { "qRcmd,", run_monitor_command },
    { "qSupported", tell_features },
    { "qXfer:auxv:read::", tell_loader },
    { "qXfer:features:read:target.xml:", tell_target },
    { "qXfer:libraries-svr4:read::", tell_libraries },
    { "qXfer:threads:read::", tell_threads },
    { "qXfer:traceframe-info:read::", tell_known_memory },
    { "QStartNoAckMode", stop_acks },
    { "QTFrame:", select_trace_frame },
    { "s", resume_simply },
    { "S", resume_simply },
    { "T", tell_if_alive },
    { "vCont;", resume_by_actions },
    { "vCont?", tell_actions },
    { "vKill", leave },
    { "X", refuse },
    { "z", change_breakpoint },
    { "Z", change_breakpoint },
};

static bool is_interrupted(void *gdb)
{
    return cst_is_interrupted(gdb);
}

int cst_serve_gdb(struct cst_replay *replay, int input, int output, struct cst_error *err)
{
    struct server server = { .gdb = { .input = input, .output = output },
                             .replay = replay,
                             .err = err };

    replay->history.interrupter = (struct cst_interrupter){ is_interrupted, &server.gdb };
    while (!server.failed && cst_receive_packet(&server.gdb)) {
        for (size_t i = 0; i < CST_LENGTH(packets); i++) {
            size_t length = strlen(packets[i].start);

            if (!strncmp(server.gdb.packet, packets[i].start, length))
                packets[i].answer(&server, server.gdb.packet + length);
        }
        if (!server.failed)
            cst_send_reply(&server.gdb); /* an empty one says that the packet is not known */
    }
    replay->history.interrupter = (struct cst_interrupter){ 0 };
    free(server.gdb.reply.at);
    free(server.document);
    return server.failed ? -1 : 0;
}
