#include "host/branch/follower.h"

enum {
    INSTRUCTION_SIZE = 4,
    MAX_BLOCK_SIZE = 1 << 18,
    EXCEPTION_AT_BRANCH_TARGET = 2, /* in addr_interp */
};

/* TRCIDR2: WFI and WFE count as branches. */
static const uint32_t TRACES_WAITS = 1U << 31;

/* The instructions that get an atom in the trace. */
static const struct Waypoint {
    uint32_t mask, value;
    uint8_t kind;
    uint8_t offset_shift, offset_bits; /* no bits in an indirect branch */
    bool is_wait;
} waypoints[] = {
    {0xfc000000, 0x14000000, BLOCK_JUMP, 0, 26, false},            /* b */
    {0xfc000000, 0x94000000, BLOCK_CALL, 0, 26, false},            /* bl */
    {0xff000000, 0x54000000, BLOCK_JUMP, 5, 19, false},            /* b.cond, bc.cond */
    {0x7e000000, 0x34000000, BLOCK_JUMP, 5, 19, false},            /* cbz, cbnz */
    {0x7e000000, 0x36000000, BLOCK_JUMP, 5, 14, false},            /* tbz, tbnz */
    {0xfefff000, 0xd61f0000, BLOCK_JUMP, 0, 0, false},             /* br, braa... */
    {0xfefff000, 0xd63f0000, BLOCK_CALL, 0, 0, false},             /* blr, blraa... */
    {0xfffff000, 0xd65f0000, BLOCK_RETURN, 0, 0, false},           /* ret, retaa... */
    {0xfffff000, 0xd69f0000, BLOCK_EXCEPTION_RETURN, 0, 0, false}, /* eret, eretaa... */
    {0xfffff0ff, 0xd50330df, BLOCK_PLAIN, 0, 0, false},            /* isb */
    {0xffffffe0, 0xd5233060, BLOCK_PLAIN, 0, 0, false},            /* tstart */
    {0xffffffdf, 0xd503205f, BLOCK_PLAIN, 0, 0, true},             /* wfe, wfi */
    {0xffffffc0, 0xd5031000, BLOCK_PLAIN, 0, 0, true},             /* wfet, wfit */
};

bool follower_suits(const TraceUnit *unit)
{
    const bool speculates = unit->registers[ETM_IDR8];
    return !speculates && !(unit->registers[ETM_CONFIGR] & ETM_CONFIGR_RETURN_STACK);
}

static bool traces_waits(const TraceUnit *unit)
{
    return unit->registers[ETM_IDR2] & TRACES_WAITS;
}

static const struct Waypoint *find_waypoint(const TraceUnit *unit, uint32_t instruction)
{
    for (const struct Waypoint *way = waypoints; way < waypoints + G_N_ELEMENTS(waypoints); way++)
        if ((instruction & way->mask) == way->value && (!way->is_wait || traces_waits(unit)))
            return way;
    return NULL;
}

static FlowBlock plain_block(uint64_t start, uint64_t end)
{
    return (FlowBlock){start, end, .target = end,
                       .instructions = (uint32_t)((end - start) / INSTRUCTION_SIZE),
                       .last_size = INSTRUCTION_SIZE};
}

static Cursor code_at(const FlowWriter *writer, uint64_t address)
{
    const FlowCode *code = &writer->flow->code;
    return code->code_at(code->context, writer->space, address);
}

static FlowBlock read_block(const FlowWriter *writer, uint64_t start)
{
    Cursor code = code_at(writer, start);
    for (uint64_t at = start; cursor_left(&code) && at - start < MAX_BLOCK_SIZE;
         at += INSTRUCTION_SIZE) {
        const uint32_t instruction = cursor_u32(&code);
        const struct Waypoint *way = find_waypoint(writer->unit, instruction);
        if (!way)
            continue;
        FlowBlock block = plain_block(start, at + INSTRUCTION_SIZE);
        block.kind = way->kind;
        block.is_indirect = way->kind != BLOCK_PLAIN && !way->offset_bits;
        if (way->offset_bits) {
            const uint64_t sign = 1ULL << (way->offset_bits - 1);
            const uint64_t offset = instruction >> way->offset_shift & (2 * sign - 1);
            block.target = at + ((offset ^ sign) - sign) * INSTRUCTION_SIZE;
        }
        return block;
    }
    return (FlowBlock){start, start, .kind = BLOCK_UNREADABLE};
}

static uint32_t find_block(const FlowWriter *writer, IntMap *blocks, uint64_t start)
{
    const uint64_t key = start * 0x9e3779b97f4a7c15U + writer->space;
    uint32_t index = (uint32_t)intmap_get(blocks, key);
    const FlowBlock *known = &writer->flow->blocks[index];
    if (!index || known->start != start || known->space != writer->space) {
        index = flow_intern(writer, read_block(writer, start));
        intmap_put(blocks, key, index);
    }
    return index;
}

static void follow_atoms(Follower *follower, FlowWriter *writer, IntMap *blocks,
                         const ocsd_pkt_atom *atoms)
{
    if (!follower->has_address || !writer->slice)
        return;
    uint32_t index =
        follower->block ? follower->block : find_block(writer, blocks, follower->address);
    for (unsigned i = 0; i < atoms->num; i++) {
        const bool is_taken = atoms->En_bits >> i & 1;
        const FlowBlock *block = &writer->flow->blocks[index];
        const bool is_unreadable = block->kind == BLOCK_UNREADABLE;
        flow_step(writer, index, is_taken && !is_unreadable);
        if (is_unreadable || (is_taken && block->is_indirect)) {
            follower->has_address = false;
            return;
        }
        uint32_t next = block->next[is_taken];
        if (!next) {
            next = find_block(writer, blocks, is_taken ? block->target : block->end);
            writer->flow->blocks[index].next[is_taken] = next;
        }
        index = next;
    }
    follower->block = index;
    follower->address = writer->flow->blocks[index].start;
}

static void take_exception(Follower *follower, FlowWriter *writer, uint64_t return_address)
{
    const uint64_t start = follower->address;
    if (follower->has_address && !follower->is_at_return_address && start < return_address) {
        const Cursor code = code_at(writer, start);
        const uint64_t size = return_address - start;
        if (size >= INSTRUCTION_SIZE && size <= MIN(cursor_left(&code), MAX_BLOCK_SIZE))
            flow_step(writer, flow_intern(writer, plain_block(start, return_address)), false);
        else
            flow_mark(writer, BLOCK_UNREADABLE, start);
    }
    flow_mark(writer, BLOCK_EXCEPTION, return_address);
    follower->awaits_return_address = follower->has_address = false;
}

static void take_address(Follower *follower, FlowWriter *writer, uint64_t address)
{
    if (follower->awaits_return_address) {
        take_exception(follower, writer, address);
        return;
    }
    follower->has_address = true;
    follower->address = address;
    follower->block = 0;
}

static bool take_context(Follower *follower, FlowWriter *writer, const etmv4_context_t *context)
{
    if (!context->updated)
        return true;
    follower->block = 0;
    flow_set_context(writer, context->EL, context->updated_c ? &context->ctxtID : NULL,
                     context->updated_v ? &context->VMID : NULL);
    return context->SF;
}

static bool follow(Follower *follower, FlowWriter *writer, IntMap *blocks,
                   const ocsd_etmv4_i_pkt *packet)
{
    switch (packet->type) {
    case ETM4_PKT_I_ATOM_F1:
    case ETM4_PKT_I_ATOM_F2:
    case ETM4_PKT_I_ATOM_F3:
    case ETM4_PKT_I_ATOM_F4:
    case ETM4_PKT_I_ATOM_F5:
    case ETM4_PKT_I_ATOM_F6:
        follow_atoms(follower, writer, blocks, &packet->atom);
        return true;
    case ETM4_PKT_I_ADDR_MATCH:
    case ETM4_PKT_I_ADDR_S_IS0:
    case ETM4_PKT_I_ADDR_L_32IS0:
    case ETM4_PKT_I_ADDR_L_64IS0:
        take_address(follower, writer, packet->v_addr.val);
        return true;
    case ETM4_PKT_I_ADDR_CTXT_L_32IS0:
    case ETM4_PKT_I_ADDR_CTXT_L_64IS0:
        if (!take_context(follower, writer, &packet->context))
            return false;
        take_address(follower, writer, packet->v_addr.val);
        return true;
    case ETM4_PKT_I_CTXT:
        return take_context(follower, writer, &packet->context);
    case ETM4_PKT_I_EXCEPT:
        follower->awaits_return_address = true;
        follower->is_at_return_address =
            packet->exception_info.addr_interp == EXCEPTION_AT_BRANCH_TARGET;
        return true;
    case ETM4_PKT_I_TRACE_ON:
        follower->has_address = false;
        flow_mark(writer, BLOCK_PAUSE, 0);
        return true;
    case ETM4_PKT_I_OVERFLOW:
        *follower = (Follower){0};
        writer->flow->overflows++;
        flow_mark(writer, BLOCK_LOSS, 0);
        return true;
    case ETM4_PKT_I_ASYNC:
    case ETM4_PKT_I_TRACE_INFO:
    case ETM4_PKT_I_TIMESTAMP:
    case ETE_PKT_I_TS_MARKER:
    case ETM4_PKT_I_EXCEPT_RTN:
    case ETM4_PKT_I_CCNT_F1:
    case ETM4_PKT_I_CCNT_F2:
    case ETM4_PKT_I_CCNT_F3:
    case ETM4_PKT_I_EVENT:
    case ETM4_PKT_I_IGNORE:
    case ETM4_PKT_I_INCOMPLETE_EOT:
        return true;
    default:
        return false;
    }
}

bool follower_take(Follower *follower, FlowWriter *writer, IntMap *blocks,
                   const ocsd_etmv4_i_pkt *packet)
{
    if (follower->state == FOLLOWER_FOLLOWS)
        return follow(follower, writer, blocks, packet);
    if (packet->type == ETM4_PKT_I_ASYNC)
        follower->state = FOLLOWER_AWAITS_INFO;
    else if (packet->type == ETM4_PKT_I_TRACE_INFO && follower->state == FOLLOWER_AWAITS_INFO)
        follower->state = FOLLOWER_FOLLOWS;
    return true;
}
