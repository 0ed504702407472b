#include "model/figure.h"

#include "base/text.h"

#define FIGURE_INFO(constant, name, unit, scope, adds_up, help)                                    \
    {#name, UNIT_##unit, SCOPE_##scope, adds_up, help},

const struct figure_info figure_table[FIGURE_COUNT] = {FIGURE_TABLE(FIGURE_INFO)};

const char *const status_names[] = {"Production", "Queueing", "Draining", "Closed", NULL};

enum figure figure_named(const char *name)
{
    enum figure figure = 0;
    while (figure < FIGURE_COUNT && !text_equal(name, figure_table[figure].name))
        figure++;
    return figure;
}

struct figures figures_unknown(void)
{
    struct figures figures;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        figures.of[figure] = UNKNOWN;
    return figures;
}
