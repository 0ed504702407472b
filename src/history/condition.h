/* A test of one field, such as type=queue or WaitingJobs>100. */
#ifndef GLUEQ_HISTORY_CONDITION_H
#define GLUEQ_HISTORY_CONDITION_H

#include "base/error.h"
#include "history/record.h"

struct condition {
    struct slice field, value; /* in the text that was parsed */
    bool if_less, if_equal, if_greater;
    bool is_number;
    double number;
};

int condition_parse(const char *text, struct condition *condition, struct error *err);
/* Whether these fields meet it. Numbers compare as numbers and texts byte by byte; a number and a
 * text are only unequal. A field that is absent or null meets no condition. */
bool condition_holds(const struct condition *condition, const struct members *fields);

#endif
