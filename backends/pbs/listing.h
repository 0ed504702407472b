/* PBS lists jobs, queues, nodes and its server alike: as named records of attributes, in text or
 * in XML. A listing reads either as it arrives, and keeps only the wanted part of one record. */
#ifndef GLUEQ_BACKENDS_PBS_LISTING_H
#define GLUEQ_BACKENDS_PBS_LISTING_H

#include "backends/pbs/record.h"
#include "runner/command.h"

typedef int pbs_record_handler(void *context, struct pbs_record *record, struct error *err);

struct pbs_listing {
    /* Set these, and zero the rest. */
    struct pbs_record record; /* its `fields` */
    pbs_record_handler *handle;
    void *context;

    size_t count; /* records begun */

    /* Text */
    const char *heading;
    struct buffer stray; /* the last line, if it was neither blank nor an attribute */
    bool after_blank;    /* the last line was blank */
    bool had_blank;      /* some line of this record was */
    bool in_value;       /* the last line was an attribute that is kept */

    /* XML */
    struct xml_stream *xml;
    const char *element, *name_element;
    struct buffer path;
};

/* Records that start with `heading`, such as "Job Id: ". With "", those of pbsnodes.
 * Empty output is a listing of nothing. */
struct command pbs_text_command(struct pbs_listing *listing, const char *const *argv,
                                const char *heading);
/* The same for Torque's <Data><ELEMENT><NAME_ELEMENT>. */
struct command pbs_xml_command(struct pbs_listing *listing, const char *const *argv,
                               const char *element, const char *name_element);
void pbs_listing_free(struct pbs_listing *listing);

#endif
