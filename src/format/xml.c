#include "format/xml.h"

#include <inttypes.h>
#include <libxml/xmlwriter.h>

#include "base/text.h"
#include "format/monalisa.h"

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
    check(&document, monalisa_visit(snapshot, write_node, &document, err));
    check(&document, xmlTextWriterEndDocument(writer));
    xmlFreeTextWriter(writer);
    return document.failed ? fail(err, "libxml2 could not write the document") : 0;
}
