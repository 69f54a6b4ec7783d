/* The devprof agent. The host starts it, and speaks proto/wire.h on its stdin and stdout. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <termios.h>
#include <unistd.h>

#include "agent/android.h"
#include "agent/collector.h"
#include "agent/guardian.h"
#include "agent/inbox.h"
#include "agent/install.h"
#include "agent/requests.h"
#include "agent/settings.h"

/* Some su's put a terminal in between, which would echo and rewrite bytes. */
static void make_raw(int fd)
{
    struct termios mode;
    if (tcgetattr(fd, &mode) != 0)
        return;
    cfmakeraw(&mode);
    tcsetattr(fd, TCSANOW, &mode);
}

static uint64_t find_pointer_mask(void)
{
#ifdef __aarch64__
    /* XPACLRI clears the signature bits of x30, and does nothing on a CPU without them. */
    register uint64_t address __asm__("x30") = (1ULL << 55) - 1;
    __asm__("hint #7" : "+r"(address));
    return address;
#else
    return UINT64_MAX;
#endif
}

static void say_hello(const Agent *agent, const char *path, const char *restored)
{
    const WireHello hello = {WIRE_VERSION, geteuid(), (uint32_t)getpagesize(), (uint32_t)getpid(),
                             agent->pointer_mask};
    struct utsname names;
    uname(&names);
    AUTO_BUFFER text = {0};
    AUTO_BUFFER out = {0};
    buffer_put(&out, &hello, sizeof hello);
    buffer_string(&out, names.machine);
    buffer_string(&out, names.release);
    buffer_string(&out, names.nodename);
    buffer_string(&out, boot_id_read(&text));
    const char *cpus = file_read_line("/sys/devices/system/cpu/online", &text);
    buffer_string(&out, cpus ? cpus : "");
    buffer_string(&out, path);
    buffer_string(&out, restored);
    buffer_u32(&out, android_api());
    /* A link that rewrites bytes shows it here, before anything is recorded. */
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        buffer_u8(&out, (uint8_t)byte);
    outbox_send(agent->outbox, WIRE_HELLO, out.data, out.size);
}

static bool has_word(char *const *words, const char *word)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words != NULL;
}

/* With the word "inspect" it only tells of abandoned settings; with "once" it removes its file. */
static int serve(const char *path, char *const *words)
{
    const bool inspects = has_word(words, "inspect");
    prctl(PR_SET_NAME, "devprof-agent");
    make_raw(STDIN_FILENO);
    make_raw(STDOUT_FILENO);
    /* A workload's end is read from a signalfd, and a broken pipe is an error like any other. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);

    Agent agent = {.guardian = guardian_start(!inspects), .pointer_mask = find_pointer_mask()};
    if (agent.guardian < 0) {
        perror("the agent cannot fork");
        return EXIT_FAILURE;
    }
    if (has_word(words, "once"))
        guardian_watch_file(agent.guardian, path);
    getrlimit(RLIMIT_NOFILE, &agent.file_limit);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){agent.file_limit.rlim_max, agent.file_limit.rlim_max});
    AUTO_BUFFER restored = {0};
    Failure failure;
    const bool all_restored = inspects || settings_restore(&restored, &failure);
    if (inspects)
        settings_list_abandoned(&restored);
    else
        install_remove_stale_uploads(path);

    if (!fd_write_all(STDOUT_FILENO, WIRE_MARKER, strlen(WIRE_MARKER)))
        return EXIT_FAILURE;
    agent.binaries = binaries_new();
    agent.jit_files = jit_files_new();
    agent.outbox = outbox_start(STDOUT_FILENO);
    say_hello(&agent, path, buffer_text(&restored));
    if (!all_restored)
        outbox_send_notice(
            agent.outbox,
            path_format("an earlier run left a setting changed: %s", failure.text).text);
    agent.inbox = inbox_start(STDIN_FILENO, agent.outbox);
    requests_serve(&agent);
}

int main(int argc, char **argv)
{
    if (argc >= 2 && strcmp(argv[1], "serve") == 0)
        return serve(argv[0], argv + 2);
    if (argc == 2 && strcmp(argv[1], "uid") == 0)
        return printf("uid=%u.\n", (unsigned)geteuid()) < 0;
    if (argc >= 3 && strcmp(argv[1], "collect") == 0)
        return collector_main(argv[2], argv[3] && strcmp(argv[3], "boot") == 0,
                              find_pointer_mask());
    Path path;
    if (argc == 4 && strcmp(argv[1], "install") == 0)
        return install_self(argv[0], argv[2], argv[3], &path) ? serve(path.text, argv + argc)
                                                              : EXIT_FAILURE;
    fputs("This is devprof's agent. Run devprof on the host, which starts it.\n", stderr);
    return 2;
}
