#include "ldif/glue1.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "ldif/attributes.h"
#include "ldif/environments.h"

#define CE_CLASSES "GlueCETop GlueCE GlueCEInfo GlueCEPolicy GlueCEState GlueInformationService "
#define COMMON_CLASSES "GlueKey GlueSchemaVersion"

static void end_entry(struct ldif_writer *writer)
{
    ldif_number(writer, "GlueSchemaVersionMajor", 1);
    ldif_number(writer, "GlueSchemaVersionMinor", 3);
    ldif_end(writer);
}

static void write_rules(struct ldif_writer *writer, const struct identity *identity, const char *vo)
{
    ldif_prefixed(writer, "GlueCEAccessControlBaseRule", "VO:", vo);
    for (const char *const *fqan = identity_fqans(identity, vo); fqan && *fqan; fqan++)
        ldif_prefixed(writer, "GlueCEAccessControlBaseRule", "VOMS:", *fqan);
}

static void write_capabilities(struct ldif_writer *writer, const struct ce_config *ce)
{
    bool has_reference = false;
    for (const char **capability = ce->capabilities; capability && *capability; capability++)
        has_reference |= strcasestr(*capability, "CPUScalingReferenceSI00=") != NULL;
    if (!has_reference && ce->si00 != UNKNOWN) {
        char *reference = xasprintf("CPUScalingReferenceSI00=%" PRId64, ce->si00);
        ldif_text(writer, "GlueCECapability", reference);
        free(reference);
    }
    ldif_list(writer, "GlueCECapability", ce->capabilities);
}

static void write_places(struct ldif_writer *writer, const struct ce_config *ce)
{
    ldif_text(writer, "GlueCEInfoDefaultSE", ce->default_se);
    ldif_text(writer, "GlueCEInfoApplicationDir", ce->application_dir);
    ldif_text(writer, "GlueCEInfoDataDir", ce->data_dir);
}

static void write_ce(struct ldif_writer *writer, const struct snapshot *snapshot,
                     const struct identity *identity, size_t index)
{
    const struct ce_config *ce = identity->ce;
    const struct queue_view *queue = &snapshot->queues[index];
    bool is_torque = !ce->lrms_type && text_equal(snapshot->product, "torque");
    bool has_rules = false;
    for (size_t i = 0; i < queue->vo_count; i++)
        has_rules |= !queue->vos[i].refused;
    /* The class for access rules demands at least one. */
    ldif_begin(writer, "GlueCEUniqueID", identity->ce_ids[index], ce->base,
               has_rules ? CE_CLASSES "GlueCEAccessControlBase " COMMON_CLASSES
                         : CE_CLASSES COMMON_CLASSES);
    ldif_text(writer, "GlueCEName", queue->name);
    ldif_text(writer, "GlueCEHostingCluster", identity->cluster_id);
    ldif_text(writer, "GlueCEImplementationName", ce->implementation);
    ldif_text(writer, "GlueCEImplementationVersion", ce->implementation_version);
    write_capabilities(writer, ce);
    for (size_t i = 0; i < queue->vo_count; i++)
        if (!queue->vos[i].refused)
            write_rules(writer, identity, queue->vos[i].name);
    ldif_text(writer, "GlueCEInfoHostName", identity->host);
    ldif_text(writer, "GlueCEInfoGatekeeperPort", identity->port);
    ldif_text(writer, "GlueCEInfoJobManager", identity->lrms);
    ldif_text(writer, "GlueCEInfoContactString", identity->endpoints->url);
    write_places(writer, ce);
    ldif_text(writer, "GlueCEInfoLRMSType", is_torque ? "torque" : identity->lrms);
    struct attributes figures = {0};
    glue1_ce_attributes(&figures, snapshot, &queue->figures);
    attributes_write(writer, &figures);
    ldif_text(writer, "GlueInformationServiceURL", identity->information_url);
    ldif_prefixed(writer, "GlueForeignKey", "GlueClusterUniqueID=", identity->cluster_id);
    end_entry(writer);
}

static void write_views(struct ldif_writer *writer, const struct queue_view *queue,
                        struct identity *identity, const char *ce_id)
{
    char *parent = ldif_child_dn("GlueCEUniqueID", ce_id, identity->ce->base);
    for (size_t i = 0; i < queue->vo_count; i++) {
        const struct vo_view *vo = &queue->vos[i];
        if (vo->refused)
            continue;
        ldif_begin(writer, "GlueVOViewLocalID", identity_word(identity, vo->name), parent,
                   "GlueCETop GlueVOView GlueCEInfo GlueCEPolicy GlueCEState "
                   "GlueCEAccessControlBase " COMMON_CLASSES);
        write_rules(writer, identity, vo->name);
        write_places(writer, identity->ce);
        struct figures share = share_figures(&queue->figures, &vo->figures);
        struct attributes figures = {0};
        glue1_view_attributes(&figures, &share);
        attributes_write(writer, &figures);
        ldif_prefixed(writer, "GlueChunkKey", "GlueCEUniqueID=", ce_id);
        end_entry(writer);
    }
    free(parent);
}

static void write_cluster(struct ldif_writer *writer, const struct snapshot *snapshot,
                          const struct identity *identity)
{
    ldif_begin(writer, "GlueClusterUniqueID", identity->cluster_id, identity->ce->base,
               "GlueClusterTop GlueCluster " COMMON_CLASSES);
    ldif_text(writer, "GlueClusterName", identity->cluster_id);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        ldif_text(writer, "GlueClusterService", identity->ce_ids[i]);
    ldif_prefixed(writer, "GlueForeignKey", "GlueSiteUniqueID=", identity->ce->site);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        ldif_prefixed(writer, "GlueForeignKey", "GlueCEUniqueID=", identity->ce_ids[i]);
    end_entry(writer);
}

/* The attribute takes one value. */
static void write_benchmarks(struct ldif_writer *writer, const struct ce_config *ce)
{
    struct buffer text = {0};
    if (ce->hepspec06)
        buffer_printf(&text, "Benchmark=%s-HEP-SPEC06", ce->hepspec06);
    if (ce->hepscore23)
        buffer_printf(&text, "%sBenchmark=%s-HEPscore23", text.length ? "," : "", ce->hepscore23);
    ldif_text(writer, "GlueHostProcessorOtherDescription", text.bytes);
    buffer_free(&text);
}

static void write_subcluster(struct ldif_writer *writer, const struct environment *nodes,
                             const struct identity *identity)
{
    const struct ce_config *ce = identity->ce;
    char *parent = ldif_child_dn("GlueClusterUniqueID", identity->cluster_id, ce->base);
    ldif_begin(writer, "GlueSubClusterUniqueID", nodes->subcluster_id, parent,
               "GlueClusterTop GlueSubCluster GlueHostApplicationSoftware GlueHostArchitecture "
               "GlueHostBenchmark GlueHostMainMemory GlueHostNetworkAdapter "
               "GlueHostOperatingSystem GlueHostProcessor " COMMON_CLASSES);
    free(parent);
    ldif_text(writer, "GlueSubClusterName", nodes->subcluster_id);
    ldif_number(writer, "GlueSubClusterPhysicalCPUs", nodes->physical_cpus);
    ldif_number(writer, "GlueSubClusterLogicalCPUs", nodes->logical_cpus);
    ldif_list(writer, "GlueHostApplicationSoftwareRunTimeEnvironment", ce->software);
    ldif_text(writer, "GlueHostArchitecturePlatformType", nodes->glue1_platform);
    ldif_number(writer, "GlueHostArchitectureSMPSize", nodes->kind.cpus);
    ldif_number(writer, "GlueHostBenchmarkSI00", ce->si00);
    ldif_number(writer, "GlueHostBenchmarkSF00", ce->sf00);
    ldif_number(writer, "GlueHostMainMemoryRAMSize", nodes->kind.memory_mb);
    ldif_number(writer, "GlueHostMainMemoryVirtualSize", nodes->virtual_memory_mb);
    ldif_text(writer, "GlueHostNetworkAdapterInboundIP", ce->inbound);
    ldif_text(writer, "GlueHostNetworkAdapterOutboundIP", ce->outbound);
    ldif_text(writer, "GlueHostOperatingSystemName", ce->os_name);
    ldif_text(writer, "GlueHostOperatingSystemRelease", ce->os_release);
    ldif_text(writer, "GlueHostOperatingSystemVersion", ce->os_codename);
    ldif_text(writer, "GlueHostProcessorVendor", ce->cpu_vendor);
    ldif_text(writer, "GlueHostProcessorModel", ce->cpu_model);
    ldif_number(writer, "GlueHostProcessorClockSpeed", ce->cpu_clock_mhz);
    write_benchmarks(writer, ce);
    ldif_prefixed(writer, "GlueChunkKey", "GlueClusterUniqueID=", identity->cluster_id);
    end_entry(writer);
}

void format_glue1(const struct snapshot *snapshot, struct identity *identity, struct buffer *out,
                  FILE *overflow)
{
    struct ldif_writer writer = {.out = out, .overflow = overflow, .ascii_only = true};
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        write_ce(&writer, snapshot, identity, i);
        write_views(&writer, &snapshot->queues[i], identity, identity->ce_ids[i]);
    }
    write_cluster(&writer, snapshot, identity);
    struct environments environments = environments_list(snapshot, identity);
    for (size_t i = 0; i < environments.count; i++)
        write_subcluster(&writer, &environments.items[i], identity);
    ldif_writer_free(&writer);
}
