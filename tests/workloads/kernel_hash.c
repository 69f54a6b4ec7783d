/* Usage: kernel_hash [CPU-SECONDS]
 *
 * Has the kernel compute Whirlpool hashes, so that its time goes to wp512_process_buffer in the
 * module wp512, which lab guests load at boot. */
#include <err.h>
#include <linux/if_alg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const char block[1 << 16];
    const struct sockaddr_alg address = {
        .salg_family = AF_ALG, .salg_type = "hash", .salg_name = "wp512"};
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

    int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
    if (algorithm < 0 || bind(algorithm, (const struct sockaddr *)&address, sizeof address))
        err(EXIT_FAILURE, "cannot use the kernel's wp512");
    int hash = accept(algorithm, NULL, NULL);
    /* Under emulation, getting this far can take as long as was asked for. */
    const clock_t start = clock();
    while ((double)(clock() - start) / CLOCKS_PER_SEC < seconds) {
        if (write(hash, block, sizeof block) < 0)
            err(EXIT_FAILURE, "cannot hash");
    }
    return 0;
}
