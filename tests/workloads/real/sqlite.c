/* Usage: sqlite SCRIPT
 *
 * Runs an SQL script against a database in memory. */
#include <err.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    char *script = NULL;
    size_t capacity = 0;
    sqlite3 *database = NULL;

    if (!file || getdelim(&script, &capacity, '\0', file) < 0)
        errx(EXIT_FAILURE, "name a script that can be read");
    if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, script, NULL, NULL, NULL))
        errx(EXIT_FAILURE, "%s", sqlite3_errmsg(database));
    return 0;
}
