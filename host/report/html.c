#include "host/report/html.h"

#include <zlib.h>

#include "host/report/json.h"
#include "host/report/page_data.h"
#include "host/report/quality.h"

enum {
    DEFLATE_LEVEL = 4 /* higher ones take far longer on columns of numbers, and save little */
};

/* pictures.mk joins the files of page/ into page.html. */
extern const char html_page[];
__asm__(".pushsection .rodata\n"
        "html_page: .incbin \"page.html\"\n"
        ".byte 0\n"
        ".popsection");

/* Deflated and in base64, so that no text of a recording is ever markup. */
static void print_data(const char *id, const char *data, size_t size, FILE *out)
{
    uLongf packed_size = compressBound(size);
    g_autofree Bytef *packed = g_malloc(packed_size);
    compress2(packed, &packed_size, (const Bytef *)data, size, DEFLATE_LEVEL);
    g_autofree char *text = g_base64_encode(packed, packed_size);
    fprintf(out, "<script id=\"%s\" type=\"text/plain\">%s</script>\n", id, text);
}

static json_t *lines_to_json(const char *const *lines, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, page_data_text(lines[i]));
    return list;
}

static json_t *side_to_json(const HtmlSide *side)
{
    const Profile *profile = side->profile;
    g_autoptr(GPtrArray) remarks = quality_lines(profile);
    return json_pack("{so sf so so so sb}", "label", page_data_text(side->label), "scale",
                     side->scale, "facts",
                     lines_to_json((const char *const *)profile->facts->pdata, profile->facts->len),
                     "remarks", lines_to_json((const char *const *)remarks->pdata, remarks->len),
                     "quality", report_json_quality(profile), "partial", profile->quality.partial);
}

static void print_page(const HtmlSide *sides, uint32_t count, const char *const *notes, FILE *out)
{
    json_t *side_list = json_array();
    g_autofree const Profile **profiles = g_new(const Profile *, count);
    for (uint32_t i = 0; i < count; i++) {
        json_array_append_new(side_list, side_to_json(&sides[i]));
        profiles[i] = sides[i].profile;
    }
    json_auto_t *description =
        json_pack("{so so}", "sides", side_list, "notes",
                  lines_to_json(notes, notes ? g_strv_length((char **)notes) : 0));
    g_autoptr(GString) columns = page_data_encode(profiles, count, description);
    g_autofree char *json = json_dumps(description, JSON_COMPACT);
    fputs(html_page, out);
    print_data("description", json, strlen(json), out);
    print_data("numbers", columns->str, columns->len, out);
}

bool report_html(const Profile *profile, const ReportOptions *options, FILE *out, GError **error)
{
    (void)options;
    (void)error;
    print_page(&(HtmlSide){profile, "", 1}, 1, NULL, out);
    return true;
}

void report_html_diff(const HtmlSide *before, const HtmlSide *after, const char *const *notes,
                      FILE *out)
{
    const HtmlSide sides[] = {*before, *after};
    print_page(sides, G_N_ELEMENTS(sides), notes, out);
}
