/* Usage: FUZZ_TARGET=NAME replay FILE...
 *
 * Gives each file, named by its absolute path, to a fuzz target, and prints the paths. */
#include "tests/fuzz/harness.h"

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        g_autofree char *content = NULL;
        gsize size = 0;
        g_assert_true(g_file_get_contents(argv[i], &content, &size, NULL));
        puts(argv[i]);
        fflush(stdout);
        /* Without the NUL that GLib appends, which would hide a read past the end. */
        g_autofree uint8_t *exact = g_memdup2(content, size);
        LLVMFuzzerTestOneInput(exact, size);
    }
    return 0;
}
