#include "format/monalisa.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/libxml2.h"
#include "base/text.h"

/* `figures` is NULL in an outage. */
static void fill(struct monalisa_node *node, const char *cluster, const char *name,
                 const struct figures *figures)
{
    node->cluster = cluster;
    node->name = name;
    node->parameter_count = 0;
    for (enum figure figure = 0; figures && figure < FIGURE_COUNT; figure++) {
        int64_t value = figures->of[figure];
        if (is_finite(value))
            node->parameters[node->parameter_count++] = (struct monalisa_parameter){
                figure_table[figure].unit, figure_table[figure].name,
                figure == FIGURE_STATUS ? status_names[value] : NULL, value};
    }
    node->parameters[node->parameter_count++] =
        (struct monalisa_parameter){UNIT_NONE, "Up", NULL, figures != NULL};
}

int monalisa_visit(struct monalisa_news news, monalisa_visitor *visit, void *context,
                   struct error *err)
{
    struct monalisa_node node = {.time = news.time};
    size_t queue_count = news.snapshot ? news.snapshot->queue_count : 0;
    for (size_t i = 0; i < queue_count; i++) {
        const struct queue_view *queue = &news.snapshot->queues[i];
        fill(&node, MONALISA_QUEUES, queue->name, news.up ? &queue->figures : NULL);
        if (visit(context, &node, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < queue_count; i++) {
        const struct queue_view *queue = &news.snapshot->queues[i];
        for (size_t vo = 0; vo < queue->vo_count; vo++) {
            char *name = xasprintf("%s/%s", queue->name, queue->vos[vo].name);
            fill(&node, MONALISA_VOS, name, news.up ? &queue->vos[vo].figures : NULL);
            int result = visit(context, &node, err);
            free(name);
            if (result < 0)
                return -1;
        }
    }
    fill(&node, MONALISA_CLUSTER, news.scheduler,
         news.snapshot && news.up ? &news.snapshot->cluster : NULL);
    return visit(context, &node, err);
}

struct document {
    xmlTextWriterPtr writer;
    const char *open_cluster;
    bool failed;
};

static void check(struct document *document, int result)
{
    document->failed |= result < 0;
}

static void open_named(struct document *document, const char *element, const char *name)
{
    check(document, xmlTextWriterStartElement(document->writer, BAD_CAST element));
    check(document, xmlTextWriterWriteAttribute(document->writer, BAD_CAST "name", BAD_CAST name));
}

static void write_parameter(struct document *document, const struct monalisa_parameter *parameter)
{
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, parameter->number);
    open_named(document, "param", parameter->name);
    check(document, xmlTextWriterWriteAttribute(document->writer, BAD_CAST "type",
                                                BAD_CAST(parameter->text ? "string" : "number")));
    check(document, xmlTextWriterWriteString(document->writer,
                                             BAD_CAST(parameter->text ? parameter->text : number)));
    check(document, xmlTextWriterEndElement(document->writer));
}

static int write_node(void *context, const struct monalisa_node *node, struct error *err)
{
    (void)err;
    struct document *document = context;
    if (!text_equal(node->cluster, document->open_cluster)) {
        check(document, xmlTextWriterEndElement(document->writer));
        open_named(document, "cluster", document->open_cluster = node->cluster);
    }
    open_named(document, "node", node->name);
    for (size_t i = 0; i < node->parameter_count; i++)
        write_parameter(document, &node->parameters[i]);
    check(document, xmlTextWriterEndElement(document->writer));
    return 0;
}

static int add_chunk(void *out, const char *bytes, int length)
{
    buffer_add(out, bytes, (size_t)length);
    return length;
}

int format_xml(const struct snapshot *snapshot, struct buffer *out, struct error *err)
{
    xmlTextWriterPtr writer = xmlNewTextWriter(xmlOutputBufferCreateIO(add_chunk, NULL, out, NULL));
    if (!writer)
        out_of_memory();
    struct document document = {writer, MONALISA_QUEUES, false};
    check(&document, xmlTextWriterSetIndent(writer, 1));
    check(&document, xmlTextWriterSetIndentString(writer, BAD_CAST "  "));
    check(&document, xmlTextWriterStartDocument(writer, NULL, "UTF-8", NULL));
    check(&document, xmlTextWriterStartElement(writer, BAD_CAST "monalisa"));
    check(&document, xmlTextWriterWriteAttribute(writer, BAD_CAST "version", BAD_CAST "1"));
    check(&document,
          xmlTextWriterWriteFormatAttribute(writer, BAD_CAST "time", "%" PRId64, snapshot->time));
    open_named(&document, "cluster", MONALISA_QUEUES);
    check(&document, monalisa_visit(monalisa_figures(snapshot), write_node, &document, err));
    check(&document, xmlTextWriterEndDocument(writer));
    xmlFreeTextWriter(writer);
    return document.failed ? fail(err, "libxml2 could not write the document") : 0;
}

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

void format_statuscmd(struct monalisa_news news, const char *cluster, struct buffer *out)
{
    /* Without the queues' names, the scheduler's own node must tell of an outage. */
    struct statuscmd_output output = {news.snapshot ? cluster : MONALISA_CLUSTER, out};
    monalisa_visit(news, add_node, &output, NULL);
    buffer_add_text(out, "DONE\n");
}
