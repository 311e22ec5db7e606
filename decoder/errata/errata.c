#include "decoder/errata/errata.h"

#include "decoder/base/alloc.h"
#include "decoder/perf_data/features.h"

enum {
    BIG_CORE = ERRATUM_BDM70 | ERRATUM_SKD022, /* every one since Skylake */
};

/* From Intel's specification updates, as libipt 2.2 assigns them to models. */
static const struct {
    uint32_t errata;
    uint8_t family;
    uint8_t models[14]; /* ends with 0 */
} generations[] = {
    /* Broadwell */
    {ERRATUM_BDM64 | ERRATUM_BDM70, 6, {0x3d, 0x47, 0x4f, 0x56}},
    /* Skylake to Comet Lake */
    {BIG_CORE | ERRATUM_SKD007 | ERRATUM_SKD010 | ERRATUM_SKL014 | ERRATUM_SKL168,
     6,
     {0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6}},
    /* Cannon Lake to Rocket Lake */
    {BIG_CORE | ERRATUM_SKL014, 6, {0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8}},
    /* Xeons: Skylake to Ice Lake, then Sapphire Rapids and later */
    {BIG_CORE | ERRATUM_SKL014 | ERRATUM_SKZ84, 6, {0x55, 0x6a, 0x6c}},
    {BIG_CORE | ERRATUM_SKZ84, 6, {0x8f, 0xad, 0xae, 0xcf}},
    {BIG_CORE | ERRATUM_SKZ84, 19, {0x01}},
    /* Hybrids: Alder Lake and later */
    {BIG_CORE | ERRATUM_APL11,
     6,
     {0x97, 0x9a, 0xaa, 0xac, 0xb5, 0xb7, 0xba, 0xbd, 0xbf, 0xc5, 0xc6, 0xcc, 0xd5}},
    {BIG_CORE | ERRATUM_APL11, 18, {0x01, 0x03}},
    /* Atoms: Goldmont, then its successors */
    {ERRATUM_APL11 | ERRATUM_APL12, 6, {0x5c, 0x5f}},
    {ERRATUM_APL11, 6, {0x7a, 0x86, 0x96, 0x9c, 0xaf, 0xb6, 0xdd}},
};

uint32_t errata_of_model(unsigned family, unsigned model)
{
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        for (const uint8_t *known = generations[i].models; *known; known++)
            if (generations[i].family == family && *known == model)
                return generations[i].errata;
    return ERRATUM_NONE;
}

uint32_t errata_of_recording(const struct features *features)
{
    unsigned family, model, stepping;

    if (features->emulated || !features_cpu_model(features, &family, &model, &stepping))
        return ERRATUM_NONE;
    return errata_of_model(family, model);
}

const char *erratum_name(enum erratum erratum)
{
    static const char *const names[] = {"BDM64",  "BDM70",  "SKD007", "SKD010", "SKD022",
                                        "SKL014", "SKL168", "SKZ84",  "APL11",  "APL12"};

    return erratum == ERRATUM_NONE ? "" : names[__builtin_ctz(erratum)];
}
