#include "tests/fuzz/targets.h"

#include "base/text.h"
#include "tests/fuzz/stand_ins.h"

static const struct {
    const char *name;
    bool (*run)(const struct input *input);
} targets[] = {
    {"accounting", fuzz_accounting}, {"classad", fuzz_classad}, {"config", fuzz_config},
    {"history", fuzz_history},       {"job_log", fuzz_job_log}, {"meter", fuzz_meter},
    {"recording", fuzz_recording},   {"state", fuzz_state},     {"state_files", fuzz_state_files},
    {"trace", fuzz_trace},
};

bool fuzz(const char *target, const char *bytes, size_t length, bool thorough)
{
    struct input input = input_split(bytes, length);
    input.thorough = thorough;
    stand_ins_answer_from(&input);
    size_t i = 0;
    while (i < COUNT_OF(targets) && !text_equal(targets[i].name, target))
        i++;
    bool accepted = i < COUNT_OF(targets) ? targets[i].run(&input) : fuzz_backend(&input, target);
    stand_ins_answer_from(NULL);
    input_free(&input);
    return accepted;
}
