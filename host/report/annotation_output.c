#include <inttypes.h>

#include "host/base/text.h"
#include "host/report/annotation.h"
#include "host/report/json.h"

enum {
    HEAT_WIDTH = 18
};

static void append_heat(GString *out, const Annotation *annotation, Heat heat)
{
    if (heat.samples)
        g_string_append_printf(out, "%7.2f%% %8" PRIu64 " ",
                               percent_of(heat.weight, annotation->heat.weight), heat.samples);
    else
        g_string_append_printf(out, "%*s", HEAT_WIDTH, "");
}

static void append_line(GString *out, const AnnotatedLine *line)
{
    g_autofree char *name = g_path_get_basename(line->file);
    g_autofree char *text = g_strdup_printf(
        " %s:%" PRIu64 "%s%s%s%s", name, line->number, line->inlined ? " in " : "",
        line->inlined ? line->inlined : "", line->text ? "  " : "", line->text ? line->text : "");
    text_append_printable(out, text);
    g_string_append_c(out, '\n');
}

static void append_instructions(GString *out, const Annotation *annotation)
{
    const AnnotatedLine *current = NULL;
    g_string_append(out, "\n Percent  Samples  Instruction\n");
    for (guint i = 0; i < annotation->instructions->len; i++) {
        const AnnotatedInstruction *row =
            &g_array_index(annotation->instructions, AnnotatedInstruction, i);
        if (row->line != current) {
            append_heat(out, annotation, (Heat){0});
            if (row->line)
                append_line(out, row->line);
            else
                g_string_append(out, " (no line)\n");
        }
        current = row->line;
        append_heat(out, annotation, row->heat);
        g_string_append_printf(out, "   %6" PRIx64 ":  ", row->instruction.address);
        if (row->instruction.text)
            text_append_printable(out, row->instruction.text);
        else
            g_string_append_printf(out, "+0x%" PRIx64,
                                   row->instruction.offset - annotation->symbol.start);
        g_string_append_c(out, '\n');
    }
}

static void append_annotation(GString *out, const Annotation *annotation)
{
    g_autofree char *title =
        g_strdup_printf("%s in %s: %" PRIu64 " samples, %.2f%% of %s", annotation->symbol.name,
                        annotation->binary->name, annotation->heat.samples,
                        percent_of(annotation->heat.weight, annotation->event->whole_weight),
                        annotation->event->name);
    text_append_printable(out, title);
    g_string_append(out, annotation->lines->len ? "\n\n Percent  Samples  Source line\n" : "\n");
    for (guint i = 0; i < annotation->lines->len; i++) {
        const AnnotatedLine *line = annotation->lines->pdata[i];
        if (line->heat.samples) {
            append_heat(out, annotation, line->heat);
            append_line(out, line);
        }
    }
    append_instructions(out, annotation);
}

void annotations_write_text(const GPtrArray *annotations, FILE *out)
{
    for (guint i = 0; i < annotations->len; i++) {
        g_autoptr(GString) text = g_string_new(i ? "\n" : "");
        append_annotation(text, annotations->pdata[i]);
        fputs(text->str, out);
    }
}

static json_t *optional_text(const char *text)
{
    return text ? report_json_text(text) : NULL;
}

static json_t *with_heat(json_t *object, Heat heat, uint64_t whole)
{
    json_object_set_new(object, "samples", json_integer((json_int_t)heat.samples));
    json_object_set_new(object, "percent", report_json_percent(percent_of(heat.weight, whole)));
    return object;
}

static json_t *line_to_json(const AnnotatedLine *line)
{
    return json_pack("{so sI so*}", "file", report_json_text(line->file), "line",
                     (json_int_t)line->number, "inlined", optional_text(line->inlined));
}

static json_t *annotation_to_json(const Annotation *annotation)
{
    json_t *lines = json_array();
    for (guint i = 0; i < annotation->lines->len; i++) {
        const AnnotatedLine *line = annotation->lines->pdata[i];
        json_t *object = line_to_json(line);
        json_object_set_new(object, "text", optional_text(line->text));
        json_array_append_new(lines, with_heat(object, line->heat, annotation->heat.weight));
    }
    json_t *instructions = json_array();
    for (guint i = 0; i < annotation->instructions->len; i++) {
        const AnnotatedInstruction *row =
            &g_array_index(annotation->instructions, AnnotatedInstruction, i);
        json_t *object = row->line ? line_to_json(row->line) : json_object();
        json_object_set_new(object, "address",
                            json_sprintf("0x%" PRIx64, row->instruction.address));
        json_object_set_new(object, "text", optional_text(row->instruction.text));
        json_array_append_new(instructions, with_heat(object, row->heat, annotation->heat.weight));
    }
    return with_heat(json_pack("{so so so so so}", "symbol",
                               report_json_text(annotation->symbol.name), "dso",
                               report_json_text(annotation->binary->name), "event",
                               report_json_text(annotation->event->name), "lines", lines,
                               "instructions", instructions),
                     annotation->heat, annotation->event->whole_weight);
}

void annotations_write_json(const GPtrArray *annotations, FILE *out)
{
    json_t *functions = json_array();
    for (guint i = 0; i < annotations->len; i++)
        json_array_append_new(functions, annotation_to_json(annotations->pdata[i]));
    json_auto_t *root = json_pack("{so}", "functions", functions);
    json_dumpf(root, out, REPORT_JSON_FLAGS);
    fputc('\n', out);
}
