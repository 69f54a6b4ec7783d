#include "host/branch/elements.h"

static BlockKind kind_of(const ocsd_generic_trace_elem *range)
{
    if (range->last_i_type != OCSD_INSTR_BR && range->last_i_type != OCSD_INSTR_BR_INDIRECT)
        return BLOCK_PLAIN;
    switch (range->last_i_subtype) {
    case OCSD_S_INSTR_BR_LINK:
        return BLOCK_CALL;
    case OCSD_S_INSTR_V8_RET:
    case OCSD_S_INSTR_V7_IMPLIED_RET:
        return BLOCK_RETURN;
    case OCSD_S_INSTR_V8_ERET:
        return BLOCK_EXCEPTION_RETURN;
    default:
        return BLOCK_JUMP;
    }
}

static void take_range(FlowWriter *writer, const ocsd_generic_trace_elem *range)
{
    const FlowBlock block = {range->st_addr,
                             range->en_addr,
                             .instructions = range->num_instr_range,
                             .kind = (uint8_t)kind_of(range),
                             .last_size = range->last_instr_sz,
                             .is_indirect = range->last_i_type == OCSD_INSTR_BR_INDIRECT,
                             .is_thumb = range->isa == ocsd_isa_thumb2};
    if (block.instructions)
        flow_step(writer, flow_intern(writer, block), range->last_instr_exec);
}

static void take_lost_sync(FlowWriter *writer, unsync_info_t why)
{
    writer->flow->overflows += why == UNSYNC_OVERFLOW;
    writer->flow->errors += why == UNSYNC_BAD_PACKET;
    flow_mark(writer, BLOCK_LOSS, 0);
}

void element_take(FlowWriter *writer, const ocsd_generic_trace_elem *element)
{
    const ocsd_pe_context *context = &element->context;
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        take_range(writer, element);
        break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        flow_set_context(writer, context->exception_level > ocsd_EL0,
                         context->ctxt_id_valid ? &context->context_id : NULL,
                         context->vmid_valid ? &context->vmid : NULL);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        flow_mark(writer, element->excep_ret_addr ? BLOCK_EXCEPTION : BLOCK_LOSS, element->en_addr);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        flow_mark(writer, BLOCK_UNREADABLE, element->st_addr);
        break;
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        flow_mark(writer, element->trace_on_reason == TRACE_ON_NORMAL ? BLOCK_PAUSE : BLOCK_LOSS,
                  0);
        break;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
        take_lost_sync(writer, element->unsync_eot_info);
        break;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
    case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
        flow_mark(writer, BLOCK_LOSS, 0);
        break;
    default:
        break;
    }
}
