#include <endian.h>

#include "decode/engine/etm4_state.h"

enum {
    LONGEST_PACKET = 9,
    CONTINUES = 0x80,
};

/* The first two bytes of a long address have seven bits each, above two that are always 0. */
static inline uint64_t long_address(uint64_t payload)
{
    return (payload & ~0xffffULL) | (payload & 0x7f00) << 1 | (payload & 0x7f) << 2;
}

const uint8_t *cst_etm4_short_cut(struct cst_etm4 *etm, const uint8_t *at, const uint8_t *end)
{
    struct cst_traced_address history[CST_ADDRESS_HISTORY];
    struct cst_element *out = etm->out;
    uint32_t taken = etm->taken, atoms = etm->atoms;

    memcpy(history, etm->history, sizeof history);
    while (end - at >= LONGEST_PACKET) {
        unsigned header = *at;
        uint64_t payload;

        if (header >= CST_FIRST_ATOM_HEADER) {
            ocsd_pkt_atom more = etm->atoms_by_header[header - CST_FIRST_ATOM_HEADER];

            if (atoms + more.num > CST_MOST_ATOMS) {
                *out++ = (struct cst_element){ CST_ELEMENT_ATOMS, (uint8_t)atoms, 0, { taken }, 0 };
                taken = atoms = 0;
            }
            taken |= more.En_bits << atoms;
            atoms += more.num;
            at++;
            continue;
        }
        memcpy(&payload, at + 1, sizeof payload);
        payload = le64toh(payload);
        if (header == ETM4_PKT_I_ADDR_S_IS0) {
            unsigned longer = (payload & CONTINUES) != 0;

            cst_trace_address(history, (payload & 0xff00) << 1 | (payload & 0x7f) << 2,
                              9 + 8 * longer, 0, true);
            at += 2 + longer;
        } else if (header - ETM4_PKT_I_ADDR_MATCH < CST_ADDRESS_HISTORY) {
            struct cst_traced_address match = header == ETM4_PKT_I_ADDR_MATCH ? history[0]
                                              : header & 1                    ? history[1]
                                                                              : history[2];

            cst_trace_address(history, match.value, 64, match.thumb, true);
            at++;
        } else if (header == ETM4_PKT_I_ADDR_L_32IS0) {
            cst_trace_address(history, long_address(payload & UINT32_MAX), 32, 0, etm->is_64_bit);
            at += 5;
        } else if (header == ETM4_PKT_I_ADDR_L_64IS0) {
            cst_trace_address(history, long_address(payload), 64, 0, true);
            at += 9;
        } else if ((header >> 4 == ETM4_PKT_I_CCNT_F3 >> 4 ||
                    header >> 1 == ETM4_PKT_I_CCNT_F2 >> 1) &&
                   !etm->traits.commits_in_cycle_counts) {
            unsigned longer = header < ETM4_PKT_I_CCNT_F3;

            *out++ =
                (struct cst_element){ CST_ELEMENT_CYCLES,
                                      (uint8_t)atoms,
                                      0,
                                      { taken },
                                      etm->cycle_threshold + (longer ? payload & 15 : header & 3) };
            taken = atoms = 0;
            at += 1 + longer;
            continue;
        } else {
            break;
        }
        *out++ = (struct cst_element){
            CST_ELEMENT_ADDRESS, (uint8_t)atoms, history[0].thumb, { taken }, history[0].value
        };
        taken = atoms = 0;
    }
    memcpy(etm->history, history, sizeof history);
    etm->out = out;
    etm->taken = taken;
    etm->atoms = atoms;
    return at;
}
