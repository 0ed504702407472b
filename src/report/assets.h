/* dashboard.css and dashboard.js as strings. The build makes their source. */
#ifndef GLUEQ_REPORT_ASSETS_H
#define GLUEQ_REPORT_ASSETS_H

extern const unsigned char dashboard_css[], dashboard_js[];

#endif
