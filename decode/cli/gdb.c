#include "decode/cli/gdb.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "common/say.h"
#include "decode/replay/server.h"

/* gdb cannot be told of a jump while it is stopped, so it is resumed, and nothing moves. */
static const char script[] = "set print thread-events off\n"
                             "set scheduler-locking step\n"
                             "define hook-monitor\n"
                             "  set $cs_before = $instruction\n"
                             "end\n"
                             "define hookpost-monitor\n"
                             "  maintenance flush register-cache\n"
                             "  if $instruction != $cs_before\n"
                             "    monitor report\n"
                             "    continue\n"
                             "  end\n"
                             "end\n"
                             "define hook-reverse-finish\n"
                             "  monitor to-entry\n"
                             "end\n";

static const char ide_script[] = "define hook-stepi\n"
                                 "  monitor enter\n"
                                 "end\n";

/*
 * gdb calls memory <unavailable> only in a trace frame, and moves only outside one. So it is put in
 * one at each stop, and taken out ahead of each move. `tfind` forgets the selected frame.
 */
static const char trace_frame_script[] =
    "python\n"
    "def cs_tfind(number):\n"
    "    gdb.execute(f'tfind {number}', to_string=True)\n"
    "def cs_leave_from_selected_frame():\n"
    "    level, above, frame = gdb.selected_frame().level(), 0, gdb.newest_frame()\n"
    "    for _ in range(level):\n"
    "        above += frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME)\n"
    "        frame = frame.older()\n"
    "    gdb.execute(f'monitor level {above}')\n"
    "    cs_tfind(-1)\n"
    "    gdb.execute(f'select-frame level {level}')\n"
    "def cs_hook(commands, action):\n"
    "    for command in commands.split():\n"
    "        gdb.execute(f'define hook-{command}\\n{action}\\nend')\n"
    "cs_hook('continue step next nexti', 'python cs_tfind(-1)')\n"
    "cs_hook('stepi', 'monitor enter\\npython cs_tfind(-1)')\n"
    "cs_hook('finish until advance', 'python cs_leave_from_selected_frame()')\n"
    "cs_hook('stop', 'python cs_tfind(0)')\n"
    "cs_tfind(0)\n"
    "end\n";

typedef CST_LIST(char *) word_list;

static struct cst_replay *open_replay(struct cst_job *job, struct cst_error *err)
{
    struct cst_input *input = cst_job_open(job, 0, err);
    struct cst_replay *replay = input ? cst_replay_open(input->trace, err) : NULL;

    if (!replay)
        return NULL;
    cst_job_report(job);
    cst_say("trace has no data: registers and variables are unavailable, and stack addresses are "
            "invented. `monitor help` tells how to jump.");
    if (replay->history.position.at_exception)
        cst_say("an exception (%s) came before the instruction shown could run",
                cst_exception_of(cst_piece_here(&replay->history)->piece.batch.source,
                                 cst_event_here(&replay->history)->number)
                    .name);
    return replay;
}

int cst_run_gdbserver(struct cst_job *job, struct cst_error *err)
{
    /* gdb ends the session by closing the pipe, and the temporary files must then go. */
    signal(SIGINT, SIG_IGN);

    struct cst_replay *replay = open_replay(job, err);
    int result = replay ? cst_serve_gdb(replay, STDIN_FILENO, STDOUT_FILENO, err) : -1;

    cst_replay_close(replay);
    return result;
}

/* ---- gdb's command line ---- */

/* Takes `value` over. */
static void add_option(word_list *words, const char *option, char *value)
{
    CST_APPEND(*words, cst_copy(option));
    CST_APPEND(*words, value);
}

static void add_quoted(char **command, const char *word)
{
    cst_extend(command, "", " ");
    for (; *word; word++)
        cst_extend(command, "", isalnum((uint8_t)*word) ? "%c" : "\\%c", *word);
}

/* The protocol has no way to place a kernel module's sections. */
static char *module_command(const struct cst_loaded_file *file)
{
    const struct cst_elf *elf = file->binary->elf;
    char *command = cst_copy("with confirm off -- add-symbol-file");
    GElf_Shdr header;
    size_t names = 0;
    uint64_t address;

    elf_getshdrstrndx(elf->handle, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf->handle, names, header.sh_name) : NULL;

        if (name && header.sh_flags & SHF_EXECINSTR && header.sh_size &&
            cst_elf_address_of(elf, header.sh_offset, &address)) {
            cst_extend(&command, " ", "-s");
            add_quoted(&command, name);
            cst_extend(&command, " ", "0x%" PRIx64, address + file->bias);
        }
    }
    cst_extend(&command, " ", "--");
    add_quoted(&command, file->path);
    return command;
}

/* Debug files and sources are looked for where cs-decode looks for them. */
static void add_search_paths(word_list *words, const struct cst_replay *replay)
{
    const struct cst_recording *rec = replay->trace->recording;
    const struct cst_loaded_file *loader = cst_loader_of(&replay->layout);
    char *folders = cst_copy("set debug-file-directory /usr/lib/debug");
    char *beside_loader = cst_folder_of(loader ? loader->path : replay->stand_in);

    add_option(words, "-iex", cst_copy("set sysroot"));
    /* gdb asks for the loader by its path on the target. */
    add_option(words, "-iex", cst_format("set solib-search-path %s", beside_loader));
    free(beside_loader);
    CST_EACH (root, rec->roots)
        if (!strpbrk(*root, ":\n"))
            cst_extend(&folders, ":", "%s:%s/usr/lib/debug", *root, *root);
    add_option(words, "-iex", folders);
    CST_EACH (root, rec->roots)
        add_option(words, "-d", cst_copy(*root));
}

static word_list command_line(const struct cst_job *job, const struct cst_replay *replay,
                              const char *terminal, int script_fd)
{
    const struct cst_loaded_file *main = replay->layout.main;
    word_list words = { 0 };

    CST_APPEND(words, cst_copy("gdb-multiarch"));
    CST_APPEND(words, cst_copy("-q"));
    add_option(&words, "-iex", cst_copy("set remotetimeout 3600"));
    add_option(&words, "-iex", cst_copy("set print frame-arguments none"));
    add_search_paths(&words, replay);
    if (main && !main->contested)
        add_option(&words, "-se", cst_copy(main->path));
    else /* gdb loads no libraries until it has a program; this one gives it no symbols */
        add_option(&words, "-e", cst_copy(replay->stand_in));
    add_option(&words, "-ex", cst_format("target remote %s", terminal));
    add_option(&words, "-x", cst_format("/dev/fd/%d", script_fd));
    CST_EACH (file, replay->layout.files)
        if ((*file)->binary->elf->type == ET_REL)
            add_option(&words, "-ex", module_command(*file));
    CST_EACH (word, job->request->gdb_arguments)
        CST_APPEND(words, cst_copy(*word));
    CST_APPEND(words, NULL);
    return words;
}

/* ---- Running it ---- */

/* A pseudo-terminal is a serial line to gdb, and nobody else can open it. */
static int open_line(int *ours, int *theirs, struct cst_error *err)
{
    struct termios modes;

    *ours = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    *theirs = *ours < 0 || unlockpt(*ours) < 0 ? -1 : open(ptsname(*ours), O_RDWR | O_NOCTTY);
    if (*theirs >= 0 && fchmod(*theirs, 0600) == 0 && tcgetattr(*theirs, &modes) == 0) {
        cfmakeraw(&modes);
        if (tcsetattr(*theirs, TCSANOW, &modes) == 0)
            return 0;
    }
    return cst_fail_errno(err, "cannot open a pseudo-terminal to gdb (gdbserver needs none)");
}

/* gdb's machine interface can resume without running any hook. */
static bool is_for_ide(const struct cst_job *job)
{
    CST_EACH (word, job->request->gdb_arguments)
        if (!fnmatch("?(-*=)mi?([0-9])", *word, FNM_EXTMATCH))
            return true;
    return false;
}

/* gdb inherits `theirs`, so the line stays up until gdb has ended. */
static int start_gdb(const struct cst_job *job, const struct cst_replay *replay, int ours,
                     pid_t *pid, struct cst_error *err)
{
    int script_fd = memfd_create("gdb-script", 0);

    if (script_fd < 0 ||
        dprintf(script_fd, "%s%s", script, is_for_ide(job) ? ide_script : trace_frame_script) < 0)
        return cst_fail_errno(err, "cannot write gdb's script");

    word_list words = command_line(job, replay, ptsname(ours), script_fd);

    errno = posix_spawnp(pid, words.at[0], NULL, NULL, words.at, environ);

    int result = errno ? cst_fail_errno(err, "cannot start gdb-multiarch (on Debian: sudo apt-get "
                                             "install gdb-multiarch)")
                       : 0;

    CST_EACH (word, words)
        free(*word);
    free(words.at);
    close(script_fd);
    return result;
}

int cst_run_gdb(struct cst_job *job, struct cst_error *err)
{
    struct cst_replay *replay = open_replay(job, err);
    int ours = -1, theirs = -1, status = 0;
    pid_t pid = 0;
    int result = !replay || open_line(&ours, &theirs, err) < 0
                     ? -1
                     : start_gdb(job, replay, ours, &pid, err);

    close(theirs);
    if (!result) {
        signal(SIGINT, SIG_IGN); /* Ctrl-C is for gdb */
        signal(SIGQUIT, SIG_IGN);
        signal(SIGHUP, SIG_IGN);
        result = cst_serve_gdb(replay, ours, ours, err);
        if (result < 0) {
            close(ours);
            ours = -1;
        }
        waitpid(pid, &status, 0);
    }
    close(ours);
    cst_replay_close(replay);
    if (!result && status)
        return cst_fail(err, "gdb ended with an error");
    return result;
}
