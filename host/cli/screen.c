#include "host/cli/screen.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The other screen, without a cursor or wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE_END "\033[K"
#define CLEAR_BELOW "\033[J"

enum {
    USUAL_COLUMNS = 80,
    USUAL_ROWS = 24,
};

static const int ENDING_SIGNALS[] = {SIGHUP, SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                     SIGFPE, SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU};

/* A signal handler has no other way to know. */
static struct {
    volatile sig_atomic_t is_open;
    struct termios modes;
    struct sigaction actions[NSIG];
} earlier; /* NOLINT(*-non-const-global-variables) */

static void put(const char *text)
{
    for (ssize_t count; *text && (count = write(STDOUT_FILENO, text, strlen(text))) > 0;)
        text += count;
}

/* Safe in a signal handler. */
void screen_close(void)
{
    if (!earlier.is_open)
        return;
    earlier.is_open = false;
    put(LEAVE);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &earlier.modes);
    for (size_t i = 0; i < G_N_ELEMENTS(ENDING_SIGNALS); i++)
        sigaction(ENDING_SIGNALS[i], &earlier.actions[ENDING_SIGNALS[i]], NULL);
}

static void close_and_pass_on(int number)
{
    screen_close();
    raise(number);
}

bool screen_open(void)
{
    if (!isatty(STDOUT_FILENO) || g_strcmp0(g_getenv("TERM"), "dumb") == 0 ||
        tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &earlier.modes) != 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(ENDING_SIGNALS); i++)
        sigaction(ENDING_SIGNALS[i], NULL, &earlier.actions[ENDING_SIGNALS[i]]);
    earlier.is_open = true;
    const struct sigaction action = {.sa_handler = close_and_pass_on, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < G_N_ELEMENTS(ENDING_SIGNALS); i++)
        if (earlier.actions[ENDING_SIGNALS[i]].sa_handler != SIG_IGN)
            sigaction(ENDING_SIGNALS[i], &action, NULL);
    /* Ctrl-Z must not stop us: the agent would take the silence for a dead host. */
    struct termios modes = earlier.modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    modes.c_iflag &= ~(tcflag_t)IXON;
    modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &modes);
    put(ENTER);
    return true;
}

bool screen_is_open(void)
{
    return earlier.is_open;
}

ScreenSize screen_size(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (ScreenSize){size.ws_col ? size.ws_col : USUAL_COLUMNS,
                        size.ws_row ? size.ws_row : USUAL_ROWS};
}

void screen_draw(const char *text)
{
    /* Each line replaces the old one in place, since clearing first would flicker. */
    g_autoptr(GString) out = g_string_new(text);
    g_string_replace(out, "\n", CLEAR_LINE_END "\n", 0);
    g_string_append(g_string_prepend(out, HOME), CLEAR_BELOW);
    if (earlier.is_open)
        put(out->str);
}

char screen_read_key(void)
{
    char key = 0;
    if (!earlier.is_open || read(STDIN_FILENO, &key, 1) != 1)
        return 0;
    return key;
}
