/* The `config` of an Intel PT event, whose bits follow the processor's IA32_RTIT_CTL. */
#pragma once

#include "decoder/perf_data/record.h"

#define PT_CONFIG_ENABLE (UINT64_C(1) << 0) /* without it, the kernel turns branches on */
#define PT_CONFIG_CYC (UINT64_C(1) << 1)
#define PT_CONFIG_POWER (UINT64_C(1) << 4)
#define PT_CONFIG_FUP_ON_PTW (UINT64_C(1) << 5)
#define PT_CONFIG_MTC (UINT64_C(1) << 9)
#define PT_CONFIG_TSC (UINT64_C(1) << 10)
#define PT_CONFIG_NO_RETURN_COMPRESSION (UINT64_C(1) << 11)
#define PT_CONFIG_PTW (UINT64_C(1) << 12)
#define PT_CONFIG_BRANCH (UINT64_C(1) << 13)
#define PT_CONFIG_MTC_PERIOD_SHIFT 14
#define PT_CONFIG_CYC_THRESHOLD_SHIFT 19
#define PT_CONFIG_CYC_THRESHOLD (UINT64_C(0xf) << PT_CONFIG_CYC_THRESHOLD_SHIFT)
#define PT_CONFIG_PSB_PERIOD_SHIFT 24 /* a PSB for every 2 KiB << this field */
#define PT_CONFIG_EVENT_TRACE (UINT64_C(1) << 31)
#define PT_CONFIG_NO_TNT (UINT64_C(1) << 55)

/* An AUXTRACE_INFO record that names these bits. The caller fills in the clocks. */
static inline struct auxtrace_info_record pt_config_description(uint64_t pmu_type)
{
    return (struct auxtrace_info_record){
        .type = AUXTRACE_INTEL_PT,
        .pmu_type = pmu_type,
        .has_time_zero = true,
        .tsc_bit = PT_CONFIG_TSC,
        .no_return_compression_bit = PT_CONFIG_NO_RETURN_COMPRESSION,
        .mtc_bit = PT_CONFIG_MTC,
        .mtc_period_bits = 0xf << PT_CONFIG_MTC_PERIOD_SHIFT,
        .cyc_bit = PT_CONFIG_CYC,
    };
}

/* MTCFreq: the processor sends an MTC packet every 2^this ticks of the CTC. */
static inline uint8_t pt_config_mtc_shift(const struct auxtrace_info_record *info, uint64_t config)
{
    uint64_t bits = info->mtc_period_bits;

    return bits ? (config & bits) >> __builtin_ctzll(bits) & 0xf : 0;
}
