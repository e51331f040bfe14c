/*
 * What a test program knows to be true of its own run, printed as one line of JSON.
 *
 * Each claim names a figure by its path in record.json. bench/claims.py reads the format.
 */
#ifndef TESTS_GPU_TRUTH_H
#define TESTS_GPU_TRUTH_H

#include <cstdio>
#include <fstream>
#include <map>
#include <string>
#include <unistd.h>

struct Truth {
    using Section = std::map<std::string, double>;

    Section exact;    // counts and bytes
    Section close;    // times
    Section at_least; // lower bounds
    Section facts;    // about the run, but not figures of the record

    void print()
    {
        facts["resident_bytes"] = resident_bytes();
        print_section("{\"exact\"", exact);
        print_section(", \"close\"", close);
        print_section(", \"at_least\"", at_least);
        print_section(", \"facts\"", facts);
        std::puts("}");
        std::fflush(stdout);
    }

  private:
    static void print_section(const char *opening, const Section &section)
    {
        const char *separator = "";
        std::printf("%s: {", opening);
        for (const auto &[path, value] : section) {
            std::printf("%s\"%s\": %.15g", separator, path.c_str(), value);
            separator = ", ";
        }
        std::printf("}");
    }

    static double resident_bytes()
    {
        double mapped_pages = 0;
        double resident_pages = 0;
        std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
        return resident_pages * sysconf(_SC_PAGESIZE);
    }
};

#endif
