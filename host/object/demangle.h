/* C++ and Rust names as perf shows them: without parameters or hashes. */
#pragma once

/* For g_free. A name that is not mangled is copied. */
char *demangle(const char *name);
