/* OpenLDAP's headers, and the functions of it that glueq calls. */
#ifndef GLUEQ_BASE_LIBLDAP_H
#define GLUEQ_BASE_LIBLDAP_H

#include <ldap.h>
#include <stdio.h>

#include <ldif.h> /* needs stdio.h and lber.h */

#include "base/library.h"

#define ber_free FROM_LIBRARY(LIBLDAP_SONAME, ber_free)
#define ber_memfree FROM_LIBRARY(LIBLDAP_SONAME, ber_memfree)
#define ldap_add_ext_s FROM_LIBRARY(LIBLDAP_SONAME, ldap_add_ext_s)
#define ldap_connect FROM_LIBRARY(LIBLDAP_SONAME, ldap_connect)
#define ldap_delete_ext_s FROM_LIBRARY(LIBLDAP_SONAME, ldap_delete_ext_s)
#define ldap_dn_normalize FROM_LIBRARY(LIBLDAP_SONAME, ldap_dn_normalize)
#define ldap_err2string FROM_LIBRARY(LIBLDAP_SONAME, ldap_err2string)
#define ldap_first_entry FROM_LIBRARY(LIBLDAP_SONAME, ldap_first_entry)
#define ldap_free_urldesc FROM_LIBRARY(LIBLDAP_SONAME, ldap_free_urldesc)
#define ldap_get_attribute_ber FROM_LIBRARY(LIBLDAP_SONAME, ldap_get_attribute_ber)
#define ldap_get_dn_ber FROM_LIBRARY(LIBLDAP_SONAME, ldap_get_dn_ber)
#define ldap_get_option FROM_LIBRARY(LIBLDAP_SONAME, ldap_get_option)
#define ldap_initialize FROM_LIBRARY(LIBLDAP_SONAME, ldap_initialize)
#define ldap_is_ldap_url FROM_LIBRARY(LIBLDAP_SONAME, ldap_is_ldap_url)
#define ldap_is_ldaps_url FROM_LIBRARY(LIBLDAP_SONAME, ldap_is_ldaps_url)
#define ldap_memfree FROM_LIBRARY(LIBLDAP_SONAME, ldap_memfree)
#define ldap_modify_ext_s FROM_LIBRARY(LIBLDAP_SONAME, ldap_modify_ext_s)
#define ldap_msgfree FROM_LIBRARY(LIBLDAP_SONAME, ldap_msgfree)
#define ldap_next_entry FROM_LIBRARY(LIBLDAP_SONAME, ldap_next_entry)
#define ldap_rdn2str FROM_LIBRARY(LIBLDAP_SONAME, ldap_rdn2str)
#define ldap_sasl_bind_s FROM_LIBRARY(LIBLDAP_SONAME, ldap_sasl_bind_s)
#define ldap_search_ext_s FROM_LIBRARY(LIBLDAP_SONAME, ldap_search_ext_s)
#define ldap_set_option FROM_LIBRARY(LIBLDAP_SONAME, ldap_set_option)
#define ldap_start_tls_s FROM_LIBRARY(LIBLDAP_SONAME, ldap_start_tls_s)
#define ldap_unbind_ext FROM_LIBRARY(LIBLDAP_SONAME, ldap_unbind_ext)
#define ldap_url_parse FROM_LIBRARY(LIBLDAP_SONAME, ldap_url_parse)
#define ldif_getline FROM_LIBRARY(LIBLDAP_SONAME, ldif_getline)
#define ldif_parse_line2 FROM_LIBRARY(LIBLDAP_SONAME, ldif_parse_line2)
#define ldif_sput_wrap FROM_LIBRARY(LIBLDAP_SONAME, ldif_sput_wrap)

#endif
