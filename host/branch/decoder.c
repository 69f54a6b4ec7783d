#include "host/branch/decoder.h"

#include <dlfcn.h>

#include "host/branch/elements.h"
#include "host/branch/follower.h"

#define LIBRARY_NAME "libopencsd_c_api.so.1"
#define FUNCTIONS(X)                                                                               \
    X(ocsd_def_errlog_init)                                                                        \
    X(ocsd_create_dcd_tree)                                                                        \
    X(ocsd_destroy_dcd_tree)                                                                       \
    X(ocsd_dt_create_decoder)                                                                      \
    X(ocsd_dt_attach_packet_callback)                                                              \
    X(ocsd_dt_set_gen_elem_outfn)                                                                  \
    X(ocsd_dt_add_callback_trcid_mem_acc)                                                          \
    X(ocsd_dt_process_data)

enum {
    TRACE_ID_COUNT = 128,
    RAW_TRACE_ID = 1, /* raw trace has none, but OpenCSD wants a valid one */
    PIECE_SIZE = 1 << 20,
    /* Where two registers keep the version of the protocol. */
    NIBBLE = 0xf,
    DEVARCH_MAJOR_SHIFT = 12,
    DEVARCH_MINOR_SHIFT = 16,
    IDR1_MAJOR_SHIFT = 8,
    IDR1_MINOR_SHIFT = 4,
};

typedef struct {
    TraceDecoder *decoder;
    FlowWriter writer;
    Follower follower;
} Source;

struct TraceDecoder {
#define DECLARE(function) __typeof__(function) *(function);
    FUNCTIONS(DECLARE)
    const TraceIndex *index;
    Flow *flow;
    IntMap followed_blocks;
    bool has_given_up;
    Source sources[TRACE_ID_COUNT];
};

TraceDecoder *trace_decoder_new(const TraceIndex *index, Flow *flow, GError **error)
{
    /* Linking it would load the C++ runtime at every start. */
    void *library = dlopen(LIBRARY_NAME, RTLD_LAZY | RTLD_NODELETE);
    g_autoptr(TraceDecoder) decoder = g_new0(TraceDecoder, 1);
    bool is_whole = library;
#define LOOK_UP(function)                                                                          \
    is_whole = is_whole && (decoder->function = (__typeof__(function) *)dlsym(library, #function));
    FUNCTIONS(LOOK_UP)
    if (!is_whole) {
        error_set(error, STATUS_FAILED,
                  "CoreSight trace needs OpenCSD: %s; install it (libopencsd1 on Debian)",
                  dlerror());
        return NULL;
    }
    decoder->ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, false);
    decoder->index = index;
    decoder->flow = flow;
    return g_steal_pointer(&decoder);
}

void trace_decoder_free(TraceDecoder *decoder)
{
    intmap_clear(&decoder->followed_blocks);
    g_free(decoder);
}

static Source *source_of(const void *context, uint8_t id)
{
    TraceDecoder *decoder = (TraceDecoder *)context;
    return &decoder->sources[decoder->flow->fragment->is_raw ? RAW_TRACE_ID : id % TRACE_ID_COUNT];
}

static ocsd_datapath_resp_t take_packet(const void *context, ocsd_datapath_op_t operation,
                                        ocsd_trc_index_t at, const void *packet)
{
    (void)at;
    Source *source = (Source *)context;
    TraceDecoder *decoder = source->decoder;
    if (operation == OCSD_OP_DATA) {
        decoder->has_given_up |=
            !follower_take(&source->follower, &source->writer, &decoder->followed_blocks, packet);
    } else if (operation == OCSD_OP_RESET) {
        source->follower = (Follower){0};
        flow_mark(&source->writer, BLOCK_LOSS, 0);
    }
    return decoder->has_given_up ? OCSD_RESP_FATAL_INVALID_DATA : OCSD_RESP_CONT;
}

static ocsd_datapath_resp_t take_element(const void *context, ocsd_trc_index_t at, uint8_t id,
                                         const ocsd_generic_trace_elem *element)
{
    (void)at;
    element_take(&source_of(context, id)->writer, element);
    return OCSD_RESP_CONT;
}

static uint32_t read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t level,
                          uint8_t id, uint32_t wanted, uint8_t *out)
{
    (void)level;
    const FlowWriter *writer = &source_of(context, id)->writer;
    const FlowCode *code = &((const TraceDecoder *)context)->flow->code;
    Cursor bytes = code->code_at(code->context, writer->space, address);
    const uint32_t size = (uint32_t)MIN(cursor_left(&bytes), wanted);
    cursor_read(&bytes, out, size);
    return size;
}

#define UNIT_CONFIG(registers, id)                                                                 \
    .reg_idr0 = (registers)[ETM_IDR0], .reg_idr1 = (registers)[ETM_IDR1],                          \
    .reg_idr2 = (registers)[ETM_IDR2], .reg_idr8 = (registers)[ETM_IDR8],                          \
    .reg_configr = (registers)[ETM_CONFIGR], .reg_traceidr = (id), .arch_ver = ARCH_AA64,          \
    .core_prof = profile_CortexA

/* OpenCSD's C interface gives out no ETE packets. But one parser reads both protocols, and takes
 * ETE as the next version of ETMv4. */
static bool add_packet_parser(Source *source, dcd_tree_handle_t tree, uint8_t id)
{
    const TraceUnit *unit = source->writer.unit;
    ocsd_etmv4_cfg config = {UNIT_CONFIG(unit->registers, id)};
    const uint32_t architecture = unit->registers[ETM_DEVARCH];
    if (unit->is_ete)
        config.reg_idr1 = (architecture >> DEVARCH_MAJOR_SHIFT & NIBBLE) << IDR1_MAJOR_SHIFT |
                          (architecture >> DEVARCH_MINOR_SHIFT & NIBBLE) << IDR1_MINOR_SHIFT;
    const TraceDecoder *decoder = source->decoder;
    return decoder->ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I,
                                           OCSD_CREATE_FLG_PACKET_PROC, &config, &id) == OCSD_OK &&
           decoder->ocsd_dt_attach_packet_callback(tree, id, OCSD_C_API_CB_PKT_SINK,
                                                   (void *)take_packet, source) == OCSD_OK;
}

static bool add_full_decoder(const Source *source, dcd_tree_handle_t tree, uint8_t id)
{
    const TraceUnit *unit = source->writer.unit;
    const ocsd_etmv4_cfg etm = {UNIT_CONFIG(unit->registers, id)};
    const ocsd_ete_cfg ete = {UNIT_CONFIG(unit->registers, id),
                              .reg_devarch = unit->registers[ETM_DEVARCH]};
    return source->decoder->ocsd_dt_create_decoder(
               tree, unit->is_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
               OCSD_CREATE_FLG_FULL_DECODER, unit->is_ete ? (const void *)&ete : &etm,
               &id) == OCSD_OK;
}

static void add_source(TraceDecoder *decoder, dcd_tree_handle_t tree, const TraceUnit *unit,
                       uint8_t id, bool follows)
{
    Source *source = &decoder->sources[id];
    if (source->decoder)
        return;
    *source = (Source){decoder, .writer = {decoder->flow, unit}};
    if (follows)
        decoder->has_given_up |= !follower_suits(unit) || !add_packet_parser(source, tree, id);
    else
        decoder->flow->errors += !add_full_decoder(source, tree, id);
}

static void add_sources(TraceDecoder *decoder, dcd_tree_handle_t tree, bool follows)
{
    const TraceIndex *index = decoder->index;
    const TraceFragment *fragment = decoder->flow->fragment;
    const TraceUnit *own = trace_index_unit(index, fragment);
    memset(decoder->sources, 0, sizeof decoder->sources);
    if (fragment->is_raw) {
        add_source(decoder, tree, own, RAW_TRACE_ID, follows);
        return;
    }
    for (const TraceUnit *unit = index->units; unit < index->units + index->unit_count; unit++) {
        const uint8_t id = (uint8_t)unit->registers[ETM_TRACEIDR];
        if (unit->sink == own->sink && OCSD_IS_VALID_CS_SRC_ID(id))
            add_source(decoder, tree, unit, id, follows);
    }
}

static void signal_tree(const TraceDecoder *decoder, dcd_tree_handle_t tree,
                        ocsd_datapath_op_t operation)
{
    decoder->ocsd_dt_process_data(tree, operation, 0, 0, NULL, NULL);
}

/* After damage, decoding goes on from the next point of synchronization. */
static void feed(TraceDecoder *decoder, dcd_tree_handle_t tree)
{
    const TraceFragment *fragment = decoder->flow->fragment;
    const uint32_t step = fragment->is_raw ? 1 : OCSD_DFRMTR_FRAME_SIZE;
    Cursor bytes = fragment->bytes;
    while (cursor_left(&bytes) >= step && !decoder->has_given_up) {
        const uint32_t size = (uint32_t)MIN(cursor_left(&bytes), PIECE_SIZE) / step * step;
        uint32_t used = 0;
        const ocsd_datapath_resp_t response = decoder->ocsd_dt_process_data(
            tree, OCSD_OP_DATA, (ocsd_trc_index_t)(bytes.at - fragment->bytes.at), size, bytes.at,
            &used);
        if (OCSD_DATA_RESP_IS_FATAL(response) || !used) {
            decoder->flow->errors++;
            signal_tree(decoder, tree, OCSD_OP_RESET);
        }
        cursor_take(&bytes, MAX(used / step * step, step));
    }
    signal_tree(decoder, tree, OCSD_OP_EOT);
}

static void decode(TraceDecoder *decoder, const TraceFragment *fragment, bool follows)
{
    flow_begin(decoder->flow, fragment);
    decoder->has_given_up = false;
    dcd_tree_handle_t tree = decoder->ocsd_create_dcd_tree(
        fragment->is_raw ? OCSD_TRC_SRC_SINGLE : OCSD_TRC_SRC_FRAME_FORMATTED,
        OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
    if (!tree) {
        decoder->flow->errors++;
        return;
    }
    add_sources(decoder, tree, follows);
    if (!follows) {
        decoder->ocsd_dt_set_gen_elem_outfn(tree, take_element, decoder);
        decoder->ocsd_dt_add_callback_trcid_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
                                                    read_code, decoder);
    }
    /* OpenCSD crashes on a tree that lacks its one decoder. */
    if (!decoder->has_given_up && !(fragment->is_raw && decoder->flow->errors))
        feed(decoder, tree);
    decoder->ocsd_destroy_dcd_tree(tree);
}

void trace_decoder_run(TraceDecoder *decoder, const TraceFragment *fragment)
{
    decode(decoder, fragment, true);
    if (decoder->has_given_up)
        decode(decoder, fragment, false);
}
