/* ClassAd expressions, one on each line of the part "expressions". The part "slot" is their ad. */
#include "backends/condor/classad.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "tests/fuzz/targets.h"

#define STEPS 20000

/* The length of its name chooses the type. */
static struct classad_value job_attribute(void *context, const char *name, bool qualified)
{
    (void)context;
    const struct classad_value values[] = {classad_string("atlas001"),
                                           classad_integer(8),
                                           {.type = CLASSAD_UNDEFINED},
                                           {.type = CLASSAD_UNKNOWN}};
    return values[(strlen(name) + qualified) % COUNT_OF(values)];
}

/* The second time, patterns are already compiled. */
static bool evaluate_twice(struct classad_evaluator *evaluator, const char *expression)
{
    evaluator->steps = STEPS;
    struct classad_value first = classad_evaluate(evaluator, expression);
    EXPECT(isfinite(first.number) && (first.type == CLASSAD_STRING) == (first.text != NULL));
    char *text = xstrdup(first.text ? first.text : "");
    evaluator->steps = STEPS;
    struct classad_value second = classad_evaluate(evaluator, expression);
    EXPECT(second.type == first.type && second.number == first.number &&
           text_equal(text, second.text ? second.text : ""));
    free(text);
    return first.type != CLASSAD_UNKNOWN;
}

bool fuzz_classad(const struct input *input)
{
    char *slot = part_copy(input_part(input, "slot"));
    char *expressions = part_copy(input_part(input, "expressions")), *rest = expressions;
    struct classad ad;
    struct classad_evaluator evaluator = {.target = job_attribute, .now = 1800000000};
    if (classad_parse(slot, expressions, &ad))
        evaluator.my = &ad;
    bool accepted = false;
    for (const char *line; (line = text_next_word(&rest, "\n"));)
        accepted |= evaluate_twice(&evaluator, line);
    classad_evaluator_free(&evaluator);
    free(ad.attributes);
    free(expressions);
    free(slot);
    return accepted;
}
