/* The call graph below each row of a text report, in perf's tree layout. */
#pragma once

#include "host/report/table.h"

typedef struct Graphs Graphs;

Graphs *graphs_new(const Table *table);
void graphs_free(Graphs *graphs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Graphs, graphs_free)

/* Appends nothing for a row that is too light to have a graph. Safe from several threads. */
void graphs_append(const Graphs *graphs, const Row *row, GString *out);
