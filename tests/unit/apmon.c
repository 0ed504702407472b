#include <arpa/inet.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "apmon/sender.h"
#include "base/file.h"
#include "base/text.h"
#include "unit.h"

static const struct apmon_parameter figures[] = {
    {"RunningJobs", APMON_INT32, .number = 12},
    {"WaitingJobs", APMON_INT32, .number = 3},
    {"TotalJobs", APMON_INT32, .number = 15},
    {"FreeCPUs", APMON_INT32, .number = 4},
    {"EstimatedResponseTime", APMON_REAL64, .number = 900},
    {"WorstResponseTime", APMON_REAL64, .number = 172800},
    {"Status", APMON_STRING, .text = "Production"},
};

static struct buffer read_hex(const char *path)
{
    struct buffer text = {0}, bytes = {0};
    struct error err;
    ck_assert_int_eq(file_read(AT_FDCWD, path, 1 << 16, &text, &err), 0);
    for (char *lines = text.bytes, *line; (line = text_next_word(&lines, "\n"));)
        for (char *word; (word = text_next_word(&line, " ")) && *word != '#';)
            buffer_add(&bytes, &(uint32_t){htonl((uint32_t)strtoul(word, NULL, 16))}, 4);
    buffer_free(&text);
    return bytes;
}

static struct buffer encode(const char *password, const char *node,
                            const struct apmon_parameter *parameters, size_t count)
{
    struct buffer out = {0};
    struct error err;
    size_t taken;
    struct apmon_message message = {"Queues", node, parameters, count, 1700000000};
    struct apmon_header header = {password, 4711, 1};
    ck_assert_int_eq(apmon_encode(&header, &message, &out, &taken, &err), 0);
    ck_assert_uint_eq(taken, count);
    return out;
}

START_TEST(matches_a_datagram_that_monalisa_decoded)
{
    struct buffer expected = read_hex(TEST_DATA "/apmon/datagram.hex");
    struct buffer out = encode(NULL, "long", figures, COUNT_OF(figures));
    ck_assert_uint_eq(expected.length, 252);
    ck_assert_uint_eq(out.length, expected.length);
    ck_assert_mem_eq(out.bytes, expected.bytes, expected.length);
    buffer_free(&expected);
    buffer_free(&out);
}

START_TEST(escapes_names_but_not_the_password_and_widens_large_counts)
{
    struct apmon_parameter large = {"n", APMON_INT32, .number = 4294967296.0};
    struct buffer out = encode("50%", "caf\xc3\xa9 1", &large, 1);
    ck_assert_mem_eq(out.bytes, "\0\0\0\14v:2.2.8p:50%", 16);
    ck_assert_ptr_nonnull(memmem(out.bytes, out.length, "caf%C3%A9 1", 11));
    ck_assert_mem_eq(out.bytes + out.length - 16, "\0\0\0\5\x41\xf0\0\0\0\0\0\0", 12);
    buffer_free(&out);
}

static const struct {
    const char *text, *host; /* no host: refused */
    int port;
} addresses[] = {
    {"ml.example.org", "ml.example.org", 8884},
    {"127.0.0.1:9", "127.0.0.1", 9},
    {"[::1]", "::1", 8884},
    {"[fe80::1%eth0]:65535", "fe80::1%eth0", 65535},
    {"2001:db8::7", "2001:db8::7", 8884},
    {.text = ""},
    {.text = ":8884"},
    {.text = "8884"},
    {.text = "host:"},
    {.text = "host:0"},
    {.text = "host:65536"},
    {.text = "host:1:2"},
    {.text = "udp://host"},
    {.text = "two words"},
    {.text = "[::1"},
    {.text = "::1]"},
    {.text = "[::1]8884"},
    {.text = "[host]:1"},
};

START_TEST(parses_addresses)
{
    struct apmon_address address;
    struct error err;
    int status = apmon_parse_address(addresses[_i].text, &address, &err);
    ck_assert_int_eq(status, addresses[_i].host ? 0 : -1);
    if (status == 0) {
        ck_assert_str_eq(address.host, addresses[_i].host);
        ck_assert_int_eq(address.port, addresses[_i].port);
    }
}

/* Returns the listener's socket. */
static int open_pair(struct apmon_sender *sender)
{
    struct sockaddr_in bound = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_DGRAM, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&bound, sizeof bound), 0);
    getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    struct apmon_address address = {"127.0.0.1", ntohs(bound.sin_port)};
    struct error err;
    ck_assert_int_eq(apmon_open(sender, &address, NULL, &err), 0);
    return listener;
}

START_TEST(splits_a_large_message_and_numbers_its_datagrams)
{
    enum {
        SEQUENCE_WORD = 5,
        COUNT_WORD = 10,
        TOTAL = 500
    };
    struct apmon_parameter many[TOTAL];
    for (size_t i = 0; i < TOTAL; i++)
        many[i] = figures[4];
    struct apmon_sender sender;
    struct error err;
    int listener = open_pair(&sender);
    ck_assert_int_eq(apmon_send(&sender, &(struct apmon_message){"c", "n", many, TOTAL, 1}, &err),
                     0);

    uint32_t words[4096], received = 0, sequence = 0;
    while (received < TOTAL) {
        ck_assert_int_le(recv(listener, words, sizeof words, 0), 8192);
        ck_assert_uint_eq(ntohl(words[SEQUENCE_WORD]), ++sequence);
        received += ntohl(words[COUNT_WORD]);
    }
    ck_assert_uint_eq(received, TOTAL);
    ck_assert_uint_eq(sequence, 3); /* 40 bytes each */
    apmon_close(&sender);
    close(listener);
}

START_TEST(names_what_cannot_be_sent)
{
    struct apmon_sender sender;
    struct error err;
    close(open_pair(&sender));
    ck_assert_int_eq(apmon_send(&sender, &(struct apmon_message){"c", "n", figures, 1, 1}, &err),
                     -1);
    ck_assert_ptr_nonnull(strstr(err.message, "Connection refused"));

    struct apmon_parameter huge = {"n", APMON_STRING, .text = xasprintf("%9000s", "")};
    ck_assert_int_eq(apmon_send(&sender, &(struct apmon_message){"c", "n", &huge, 1, 1}, &err), -1);
    ck_assert_ptr_nonnull(strstr(err.message, "8192"));
    free((char *)huge.text);
    apmon_close(&sender);
}

UNIT_SUITE(apmon)
{
    tcase_add_test(tests, matches_a_datagram_that_monalisa_decoded);
    tcase_add_test(tests, escapes_names_but_not_the_password_and_widens_large_counts);
    ADD_TABLE_TEST(tests, parses_addresses, addresses);
    tcase_add_test(tests, splits_a_large_message_and_numbers_its_datagrams);
    tcase_add_test(tests, names_what_cannot_be_sent);
}
