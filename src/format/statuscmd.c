#include "format/statuscmd.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/monalisa.h"

struct statuscmd_output {
    const char *cluster;
    struct buffer *out;
};

/* A snapshot's names hold no tab or newline. */
static int add_node(void *context, const struct monalisa_node *node, struct error *err)
{
    (void)err;
    const struct statuscmd_output *output = context;
    if (!text_equal(node->cluster, output->cluster))
        return 0;
    buffer_add_text(output->out, node->name);
    for (size_t i = 0; i < node->parameter_count; i++) {
        const struct monalisa_parameter *parameter = &node->parameters[i];
        if (parameter->text)
            buffer_printf(output->out, "\t%s\t%s", parameter->name, parameter->text);
        else
            buffer_printf(output->out, "\t%s\t%" PRId64, parameter->name, parameter->number);
    }
    buffer_add_char(output->out, '\n');
    return 0;
}

void format_statuscmd(const struct snapshot *snapshot, const char *cluster, struct buffer *out)
{
    monalisa_visit(snapshot, add_node, &(struct statuscmd_output){cluster, out}, NULL);
    buffer_add_text(out, "DONE\n");
}
