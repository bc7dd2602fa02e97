#include "decode/engine/full_decoder.h"

#include "decode/engine/attribution.h"
#include "decode/engine/opencsd.h"
#include "decode/engine/parser.h"
#include "decode/engine/traits.h"

enum {
    FEED_BYTES = 256
};

static const size_t nowhere = SIZE_MAX;

struct chunk {
    struct cst_chunk_request request;
    const uint8_t *bytes;
    size_t size;
    cst_elements *out;
    struct cst_attribution who;
    bool several_spaces;
    size_t stop; /* the I-sync from which on the next chunk speaks */
    size_t first_i_sync;
    bool first_is_periodic;
    size_t address, last_address; /* packets that gave one, which no range has followed yet */
    size_t bad;                   /* a packet that makes no sense */
};

static inline void emit(struct chunk *chunk, enum cst_element_kind kind, uint32_t detail,
                        uint32_t number, uint64_t value)
{
    CST_RESERVE(*chunk->out, chunk->out->count + 1);

    struct cst_element *element = &chunk->out->at[chunk->out->count++];

    element->kind = (uint8_t)kind;
    element->atoms = 0;
    element->detail = (uint16_t)detail;
    element->number = number;
    element->value = value;
}

static uint32_t read_memory(const void *context, const ocsd_vaddr_t address,
                            const ocsd_mem_space_acc_t space, const uint32_t wanted, uint8_t *into)
{
    struct chunk *chunk = (struct chunk *)context;

    (void)space;
    /* OpenCSD caches what it reads ahead, and keeps it when another process comes to run. */
    return cst_read_attributed(&chunk->who, address,
                               chunk->several_spaces ? CST_MIN(wanted, 4U) : wanted, into);
}

struct packet_facts {
    bool bad, gives_address, i_sync, periodic;
};

static struct packet_facts facts_of(enum cst_protocol protocol, const void *parsed)
{
    const ocsd_etmv3_pkt *etm = parsed;
    const ocsd_ptm_pkt *ptm = parsed;
    const ocsd_stm_pkt *stm = parsed;

    if (protocol == CST_STM)
        return (struct packet_facts){ .bad = stm->type == STM_PKT_BAD_SEQUENCE ||
                                             stm->type == STM_PKT_RESERVED };
    if (protocol == CST_PTM)
        return (struct packet_facts){ ptm->type == PTM_PKT_BAD_SEQUENCE ||
                                          ptm->type == PTM_PKT_RESERVED,
                                      ptm->type == PTM_PKT_BRANCH_ADDRESS,
                                      ptm->type == PTM_PKT_I_SYNC,
                                      ptm->i_sync_reason == iSync_Periodic };
    return (struct packet_facts){ etm->type >= ETM3_PKT_BAD_SEQUENCE,
                                  etm->type == ETM3_PKT_BRANCH_ADDRESS,
                                  etm->type == ETM3_PKT_I_SYNC ||
                                      etm->type == ETM3_PKT_I_SYNC_CYCLE,
                                  etm->isync_info.reason == iSync_Periodic };
}

/* It sees each packet just before the decoder does. */
static void on_packet(const void *context, const ocsd_datapath_op_t op,
                      const ocsd_trc_index_t index, const void *parsed, const uint32_t size,
                      const uint8_t *bytes)
{
    struct chunk *chunk = (struct chunk *)context;

    (void)size, (void)bytes;
    if (op != OCSD_OP_DATA || chunk->stop != nowhere || chunk->bad != nowhere)
        return;

    struct packet_facts facts = facts_of(chunk->request.source->protocol, parsed);

    if (facts.bad)
        chunk->bad = index;
    if (facts.i_sync && index >= chunk->request.handover) {
        chunk->stop = index;
    } else if (facts.i_sync && chunk->first_i_sync == nowhere) {
        chunk->first_i_sync = index;
        chunk->first_is_periodic = facts.periodic;
    }
    if (facts.i_sync || facts.gives_address) {
        chunk->last_address = index;
        chunk->address = CST_MIN(chunk->address, (size_t)index);
    }
}

/* The follower holds ranges back from one address in the trace to the next. */
static void emit_address_if_given(struct chunk *chunk, size_t index,
                                  const ocsd_generic_trace_elem *element)
{
    if (chunk->address >= index)
        return;
    emit(chunk, CST_ELEMENT_ADDRESS, element->isa == ocsd_isa_thumb2, 0, element->st_addr);
    chunk->address = chunk->last_address >= index ? chunk->last_address : nowhere;
}

static void emit_context(struct chunk *chunk, const ocsd_pe_context *context)
{
    CST_APPEND(*chunk->out, cst_opencsd_context(context));
    cst_attribution_note_context(&chunk->who, &chunk->out->at[chunk->out->count - 1]);
}

static void emit_software(struct chunk *chunk, const ocsd_generic_trace_elem *element)
{
    const ocsd_swt_info_t *info = &element->sw_trace_info;
    uint32_t bits =
        element->extended_data ? CST_MIN((uint32_t)info->swt_payload_pkt_bitsize, 64U) : 0;
    uint64_t value = 0;

    if (bits)
        memcpy(&value, element->ptr_extended_data, (bits + 7) / 8);
    if (element->has_ts)
        emit(chunk, CST_ELEMENT_TIME, 0, 0, element->timestamp);
    emit(chunk, CST_ELEMENT_SOFTWARE, bits,
         info->swt_id_valid ? (uint32_t)info->swt_master_id << 16 | info->swt_channel_id
                            : (uint32_t)CST_MASTER_UNKNOWN << 16,
         value);
}

static void emit_element(struct chunk *chunk, size_t index, const ocsd_generic_trace_elem *element)
{
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        emit_address_if_given(chunk, index, element);
        emit(chunk, CST_ELEMENT_RANGE,
             (element->isa == ocsd_isa_thumb2 ? CST_RANGE_THUMB : 0) |
                 (element->last_instr_exec ? CST_RANGE_TAKEN : 0),
             element->has_cc ? element->cycle_count : 0,
             (element->en_addr - element->st_addr) << 32 | element->st_addr);
        return;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        emit_address_if_given(chunk, index, element);
        emit(chunk, CST_ELEMENT_UNREAD, 0, 0, element->st_addr);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
        emit(chunk, CST_ELEMENT_UNPLACED, 0, 0, 0);
        break;
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        if (element->trace_on_reason == TRACE_ON_OVERFLOW)
            emit(chunk, CST_ELEMENT_LOST, CST_GAP_OVERFLOW, 0, index);
        else if (!chunk->request.continues || index != chunk->first_i_sync ||
                 !chunk->first_is_periodic)
            emit(chunk, CST_ELEMENT_TRACE_ON, 0, 0, 0);
        break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        emit_context(chunk, &element->context);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        emit(chunk, CST_ELEMENT_EXCEPTION,
             element->exception_number | (element->excep_ret_addr ? 0 : CST_EXCEPTION_NO_ADDRESS),
             0, element->en_addr);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
        emit(chunk, CST_ELEMENT_EXCEPTION_RETURN, 0, 0, 0);
        break;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP:
        cst_attribution_note_time(&chunk->who, element->timestamp);
        emit(chunk, CST_ELEMENT_TIME, 0, 0, element->timestamp);
        break;
    case OCSD_GEN_TRC_ELEM_EVENT:
        emit(chunk, CST_ELEMENT_MARK, CST_MARK_EVENT, 0, 0);
        break;
    case OCSD_GEN_TRC_ELEM_SWTRACE:
        emit_software(chunk, element);
        break;
    default:
        break;
    }
    if (element->has_cc && element->cycle_count)
        emit(chunk, CST_ELEMENT_CYCLES, 0, 0, element->cycle_count);
}

static ocsd_datapath_resp_t on_element(const void *context, const ocsd_trc_index_t index,
                                       const uint8_t id, const ocsd_generic_trace_elem *element)
{
    struct chunk *chunk = (struct chunk *)context;
    bool before_own_part = chunk->request.continues && chunk->first_i_sync == nowhere &&
                           chunk->request.source->protocol != CST_STM;

    (void)id;
    if (index < chunk->stop && index < chunk->bad && !before_own_part)
        emit_element(chunk, index, element);
    return OCSD_RESP_CONT;
}

/* Returns where the next sync point is, having reported the bytes before it. */
static size_t skip_to_sync(struct chunk *chunk, size_t from, enum cst_gap reason)
{
    const uint8_t *at = chunk->bytes + from, *end = chunk->bytes + chunk->size;
    const uint8_t *sync =
        cst_first_sync(chunk->request.source->protocol, at + (reason == CST_GAP_DAMAGED), end);
    size_t size = (size_t)((sync ? sync : end) - at);

    if (size && (*at || memcmp(at, at + 1, size - 1) != 0))
        emit(chunk, CST_ELEMENT_LOST, reason, (uint32_t)size, from);
    return from + size;
}

/* Returns where to go on, or the chunk's size. */
static size_t decode_from(struct chunk *chunk, dcd_tree_handle_t tree, size_t at)
{
    chunk->bad = chunk->address = nowhere;
    emit(chunk, CST_ELEMENT_SYNC, 0, 0, at);
    while (at < chunk->size && chunk->stop == nowhere && chunk->bad == nowhere) {
        uint32_t size = (uint32_t)CST_MIN(chunk->size - at, (size_t)FEED_BYTES), used = 0;
        ocsd_datapath_resp_t response = ocsd_dt_process_data(
            tree, OCSD_OP_DATA, (ocsd_trc_index_t)at, size, chunk->bytes + at, &used);

        if ((OCSD_DATA_RESP_IS_FATAL(response) || !used) && chunk->bad == nowhere &&
            chunk->stop == nowhere)
            chunk->bad = at + (used ? used - 1 : 0);
        at += used;
    }
    if (chunk->bad == nowhere) {
        cst_opencsd_signal(tree, OCSD_OP_EOT);
        return chunk->size;
    }
    cst_opencsd_signal(tree, OCSD_OP_RESET);
    if (chunk->bad >= chunk->request.handover)
        return chunk->size; /* the next chunk meets it too */
    at = skip_to_sync(chunk, chunk->bad, CST_GAP_DAMAGED);
    return at < chunk->request.handover ? at : chunk->size;
}

void cst_decode_chunk(void *context, const uint8_t *request, size_t size, cst_elements *answer)
{
    struct chunk chunk = { .bytes = request + sizeof chunk.request,
                           .size = size - sizeof chunk.request,
                           .out = answer,
                           .several_spaces = cst_program_recording(context)->threads.count > 0,
                           .stop = nowhere,
                           .first_i_sync = nowhere };

    memcpy(&chunk.request, request, sizeof chunk.request);
    cst_attribution_start(&chunk.who, context, chunk.request.source);
    cst_attribution_begin(&chunk.who, chunk.request.segment);

    struct cst_opencsd_callbacks callbacks = {
        .context = &chunk,
        .on_raw_packet = on_packet,
        .on_element = on_element,
        .read_memory = chunk.request.source->protocol == CST_STM ? NULL : read_memory
    };
    dcd_tree_handle_t tree = cst_opencsd_open(chunk.request.source, &callbacks);

    if (!tree || cst_traits_of(chunk.request.source).unsupported)
        emit(&chunk, CST_ELEMENT_LOST, CST_GAP_UNSUPPORTED,
             (uint32_t)CST_MIN(chunk.size, chunk.request.handover), 0);
    else
        for (size_t at = skip_to_sync(&chunk, 0, CST_GAP_UNSYNCED); at < chunk.size;)
            at = decode_from(&chunk, tree, at);
    cst_opencsd_close(tree);
}
