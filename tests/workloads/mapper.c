/* Usage: mapper FILE ADDRESS SIZE
 *
 * Maps the start of a program as code, as if it ran here, prints its pid and waits for the end of
 * its input. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(EXIT_FAILURE, "usage: mapper FILE ADDRESS SIZE");
    void *address = (void *)strtoul(argv[2], NULL, 0); // NOLINT(performance-no-int-to-ptr)
    if (mmap(address, strtoul(argv[3], NULL, 0), PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
             open(argv[1], O_RDONLY), 0) == MAP_FAILED)
        err(EXIT_FAILURE, "%s", argv[1]);
    printf("pid %d.\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
