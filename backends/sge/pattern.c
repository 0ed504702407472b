#include "backends/sge/pattern.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define OPERATORS "!&|() \t"
#define NESTING_LIMIT 1024 /* an expression has at most 2048 characters */

/* One pair of parentheses, read so far: `any | all & [!]`. As in C, & binds tighter than |. */
struct level {
    bool any, all, negated;
};

static void add_operand(struct level *level, bool value)
{
    level->all &= value != level->negated;
    level->negated = false;
}

static bool word_matches(const char *word, size_t length, const char *name, int flags)
{
    char *pattern = xstrndup(word, length);
    bool matches = fnmatch(pattern, name, flags) == 0;
    free(pattern);
    return matches;
}

static bool evaluate(const char *expression, const char *name, int flags)
{
    struct level levels[NESTING_LIMIT], *level = levels;
    *level = (struct level){.all = true};
    bool wants_operand = true;
    for (const char *at = expression; *(at += strspn(at, " \t")); at++) {
        size_t length = strcspn(at, OPERATORS);
        if (wants_operand != (length > 0 || *at == '!' || *at == '('))
            return false;
        wants_operand = length == 0 && *at != ')';
        if (length > 0) {
            add_operand(level, word_matches(at, length, name, flags));
            at += length - 1;
        } else if (*at == '!') {
            level->negated = !level->negated;
        } else if (*at == '|') {
            *level = (struct level){.any = level->any || level->all, .all = true};
        } else if (*at == '(') {
            if (++level == levels + NESTING_LIMIT)
                return false;
            *level = (struct level){.all = true};
        } else if (*at == ')') {
            if (level == levels)
                return false;
            add_operand(level - 1, level->any || level->all);
            level--;
        }
    }
    return !wants_operand && level == levels && (level->any || level->all);
}

bool sge_pattern_matches(const char *expression, const char *name)
{
    return evaluate(expression, name, 0);
}

bool sge_pattern_matches_host(const char *expression, const char *name)
{
    return evaluate(expression, name, FNM_CASEFOLD);
}

bool sge_pattern_is_plain(const char *expression)
{
    return !strpbrk(expression, OPERATORS "*?[\\");
}
