/* libxml2's headers, and the functions of it that glueq calls. */
#ifndef GLUEQ_BASE_LIBXML2_H
#define GLUEQ_BASE_LIBXML2_H

#include <libxml/parser.h>
#include <libxml/xmlwriter.h>

#include "base/library.h"

#define xmlCreatePushParserCtxt FROM_LIBRARY(LIBXML2_SONAME, xmlCreatePushParserCtxt)
#define xmlCtxtUseOptions FROM_LIBRARY(LIBXML2_SONAME, xmlCtxtUseOptions)
#define xmlDictSize FROM_LIBRARY(LIBXML2_SONAME, xmlDictSize)
#define xmlFreeParserCtxt FROM_LIBRARY(LIBXML2_SONAME, xmlFreeParserCtxt)
#define xmlFreeTextWriter FROM_LIBRARY(LIBXML2_SONAME, xmlFreeTextWriter)
#define xmlNewTextWriter FROM_LIBRARY(LIBXML2_SONAME, xmlNewTextWriter)
#define xmlOutputBufferCreateIO FROM_LIBRARY(LIBXML2_SONAME, xmlOutputBufferCreateIO)
#define xmlParseChunk FROM_LIBRARY(LIBXML2_SONAME, xmlParseChunk)
#define xmlStopParser FROM_LIBRARY(LIBXML2_SONAME, xmlStopParser)
#define xmlTextWriterEndDocument FROM_LIBRARY(LIBXML2_SONAME, xmlTextWriterEndDocument)
#define xmlTextWriterEndElement FROM_LIBRARY(LIBXML2_SONAME, xmlTextWriterEndElement)
#define xmlTextWriterSetIndent FROM_LIBRARY(LIBXML2_SONAME, xmlTextWriterSetIndent)
#define xmlTextWriterSetIndentString FROM_LIBRARY(LIBXML2_SONAME, xmlTextWriterSetIndentString)
#define xmlTextWriterStartDocument FROM_LIBRARY(LIBXML2_SONAME, xmlTextWriterStartDocument)
#define xmlTextWriterStartElement FROM_LIBRARY(LIBXML2_SONAME, xmlTextWriterStartElement)
#define xmlTextWriterWriteAttribute FROM_LIBRARY(LIBXML2_SONAME, xmlTextWriterWriteAttribute)
#define xmlTextWriterWriteFormatAttribute                                                          \
    FROM_LIBRARY(LIBXML2_SONAME, xmlTextWriterWriteFormatAttribute)
#define xmlTextWriterWriteString FROM_LIBRARY(LIBXML2_SONAME, xmlTextWriterWriteString)

#endif
