// The marks from C++. The test compiles this, with the header alone.
#include <string>

#include "assay/marks.h"

int main()
{
    const std::string output = "from C++";
    assay_phase_begin("step");
    assay_count("items", 3);
    assay_simulated(0.25);
    assay_digest("output", output.data(), output.size());
    assay_phase_end();
}
