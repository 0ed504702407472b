#include <stdlib.h>

#include "apmon/sender.h"
#include "base/password.h"
#include "cli/outputs.h"
#include "format/monalisa.h"

static int send_node(void *sender, const struct monalisa_node *node, struct error *err)
{
    struct apmon_parameter parameters[FIGURE_COUNT];
    for (size_t i = 0; i < node->parameter_count; i++) {
        const struct monalisa_parameter *from = &node->parameters[i];
        bool is_time = figure_table[from->figure].unit == UNIT_SECONDS;
        enum apmon_type type = from->text ? APMON_STRING : is_time ? APMON_REAL64 : APMON_INT32;
        parameters[i] =
            (struct apmon_parameter){from->name, type, from->text, (double)from->number};
    }
    struct apmon_message message = {node->cluster, node->name, parameters, node->parameter_count,
                                    node->time};
    return apmon_send(sender, &message, err);
}

int send_apmon(struct invocation *call, const struct reading *reading, const char *destination,
               struct error *err)
{
    if (!reading->snapshot)
        return 0;
    const char *password_file = call->config->snapshot.apmon_password_file;
    char *password = NULL;
    struct apmon_address address;
    if (apmon_parse_address(destination, &address, err) < 0 ||
        (password_file && !(password = password_read(password_file, err))))
        return -1;

    struct apmon_sender sender;
    int result = apmon_open(&sender, &address, password, err);
    if (result == 0) {
        result = monalisa_visit(reading->snapshot, send_node, &sender, err);
        apmon_close(&sender);
    }
    free(password);
    return result;
}
