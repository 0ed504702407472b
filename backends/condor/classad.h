/* Evaluates the part of the ClassAd language that sites use in START and like expressions.
 * condor_status cannot do it: it has no job to evaluate them against. */
#ifndef GLUEQ_BACKENDS_CONDOR_CLASSAD_H
#define GLUEQ_BACKENDS_CONDOR_CLASSAD_H

#include <regex.h>
#include <stdbool.h>

#include "base/intern.h"

struct classad_value {
    enum classad_type {
        CLASSAD_UNDEFINED,
        CLASSAD_ERROR,
        CLASSAD_UNKNOWN, /* ours: it rests on a fact or a function that glueq does not know */
        CLASSAD_BOOLEAN,
        CLASSAD_INTEGER,
        CLASSAD_REAL,
        CLASSAD_STRING,
        CLASSAD_LIST,
    } type;
    double number; /* of a boolean too */
    const char *text;
    const struct classad_value *items;
    size_t count;
};

struct classad {
    struct classad_attribute {
        const char *name, *expression;
    } * attributes;
    size_t count;
};

/* Set the first five members and zero the rest. */
struct classad_evaluator {
    const struct classad *my; /* NULL if it is not known */
    /* An attribute of the job, whether or not the expression puts TARGET before its name. */
    struct classad_value (*target)(void *context, const char *name, bool qualified);
    void *context;
    int64_t now;
    int64_t steps; /* that are left; from then on, all is unknown */

    struct arena values;
    size_t bytes_read, pattern_bytes;
    struct intern_table patterns;
    regex_t **regexes; /* of each pattern; NULL if it cannot be translated */
};

/* Its strings last until the next call. */
struct classad_value classad_evaluate(struct classad_evaluator *evaluator, const char *expression);
void classad_evaluator_free(struct classad_evaluator *evaluator);

/* Cuts "[ a = 1; b = a ]" in place, and keeps `root` and what that refers to. The caller frees
 * ad->attributes. False if it is no ad. */
bool classad_parse(char *text, const char *root, struct classad *ad);
/* Whether the name is a word of the text, in any case. */
bool classad_mentions(const char *text, const char *name);

static inline struct classad_value classad_integer(int64_t number)
{
    return (struct classad_value){CLASSAD_INTEGER, .number = (double)number};
}

static inline struct classad_value classad_string(const char *text)
{
    return (struct classad_value){CLASSAD_STRING, .text = text};
}

static inline bool classad_is_number(struct classad_value value)
{
    return value.type >= CLASSAD_BOOLEAN && value.type <= CLASSAD_REAL;
}

#endif
