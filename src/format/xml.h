/* The document of schema/monalisa.xsd. */
#ifndef GLUEQ_FORMAT_XML_H
#define GLUEQ_FORMAT_XML_H

#include "base/buffer.h"
#include "model/snapshot.h"

int format_xml(const struct snapshot *snapshot, struct buffer *out, struct error *err);

#endif
