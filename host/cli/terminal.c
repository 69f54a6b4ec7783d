#include "host/cli/terminal.h"

#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "host/base/text.h"

static void show_progress(const char *text)
{
    if (!isatty(STDERR_FILENO))
        return;
    g_autofree char *line = text_printable(text ? text : "");
    /* Wrapping is off while the line is written, so that a long one can still be replaced. */
    fprintf(stderr, "\r\033[K\033[?7l%s\033[?7h\r", line);
}

static void append_lines(GString *out, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (line != lines)
            g_string_append(out, "\n  ");
        text_append_printable(out, *line);
    }
}

static void show_notice(const char *text)
{
    g_autoptr(GString) out = g_string_new("devprof: ");
    append_lines(out, text);
    show_progress(NULL);
    fprintf(stderr, "%s\n", out->str);
}

static char *read_answer(FILE *terminal, const char *question)
{
    g_autoptr(GString) prompt = g_string_new(NULL);
    append_lines(prompt, question);
    dprintf(fileno(terminal), "%s", prompt->str);
    char answer[1024];
    return fgets(answer, sizeof answer, terminal) ? g_strndup(answer, strcspn(answer, "\r\n"))
                                                  : NULL;
}

static char *read_secret(FILE *terminal, const char *question)
{
    struct termios saved;
    if (tcgetattr(fileno(terminal), &saved) != 0)
        return NULL;
    /* Ctrl-C ends the line instead of the program, so that echo is back before it takes effect. */
    struct termios quiet = saved;
    quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)(ECHO | ISIG)) | ECHONL;
    quiet.c_cc[VEOL] = saved.c_cc[VINTR];
    tcsetattr(fileno(terminal), TCSAFLUSH, &quiet);
    dprintf(fileno(terminal), "%s", question);
    char answer[1024];
    const ssize_t length = read(fileno(terminal), answer, sizeof answer);
    tcsetattr(fileno(terminal), TCSAFLUSH, &saved);
    if (length <= 0)
        return NULL;
    if ((cc_t)answer[length - 1] == saved.c_cc[VINTR]) {
        raise(SIGINT);
        return NULL;
    }
    return g_strndup(answer, (gsize)length - (answer[length - 1] == '\n'));
}

static char *ask(const char *question, bool secret)
{
    FILE *terminal = fopen("/dev/tty", "r+e");
    if (!terminal)
        return NULL;
    g_autofree char *printable = text_printable(question);
    char *answer = secret ? read_secret(terminal, printable) : read_answer(terminal, question);
    fclose(terminal);
    return answer;
}

const Console terminal_console = {show_notice, show_progress, ask};
