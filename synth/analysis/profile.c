#include "synth/analysis/profile.h"

#include "synth/functions/name_match.h"

struct profile *profile_new(const struct analysis *analysis, const char *detail_name)
{
    struct profile *profile = NEW(struct profile);

    profile->analysis = analysis;
    profile->open_frames[ALWAYS_OPEN] = 1;
    if (detail_name) {
        profile->detail = NEW(struct function_detail);
        profile->detail->name = detail_name;
    }
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    table_free_with_values(&profile->counters.entries);
    VECTOR_FREE(profile->functions);
    VECTOR_FREE(profile->threads);
    arena_free(&profile->arena);
    VECTOR_FREE(profile->runs);
    VECTOR_FREE(profile->open_runs);
    detail_free(profile->detail);
    free(profile);
}

struct function_profile *profile_of_function(struct profile *profile,
                                             const struct function *function, uint64_t address)
{
    VECTOR_EXTEND(profile->functions, function->index);
    if (profile->functions.items[function->index])
        return profile->functions.items[function->index];

    struct function_profile *added = ARENA_NEW(&profile->arena, struct function_profile);

    added->function = function;
    added->selected = analysis_keeps_function(profile->analysis, function, address);
    added->is_detailed =
        profile->detail && added->selected &&
        function_has_name(profile->analysis->functions, function, profile->detail->name);
    return profile->functions.items[function->index] = added;
}

uint64_t profile_untraced_time(const struct profile *profile)
{
    uint64_t time = 0;

    VECTOR_EACH (function, profile->functions)
        if (*function && (*function)->function->kind == FUNCTION_UNTRACED)
            time += (*function)->self.nanoseconds;
    return time;
}

double profile_share_complete(const struct profile *profile)
{
    uint64_t all = profile->cost.instructions;

    return all ? (double)profile->complete_instructions / (double)all : 0;
}

struct loss profile_loss(const struct profile *profile)
{
    struct loss sum = {0};

    for (size_t error = 0; error < ERROR_COUNT; error++) {
        sum.gaps += profile->losses[error].gaps;
        sum.nanoseconds += profile->losses[error].nanoseconds;
    }
    return sum;
}

double profile_share_lost(const struct profile *profile, const struct loss *loss)
{
    uint64_t whole = profile->cost.nanoseconds + profile_loss(profile).nanoseconds;

    return whole ? (double)loss->nanoseconds / (double)whole : 0;
}
