#include "cli/program.hpp"

int main(int count, char** arguments) { return fedbench::main(count, arguments); }
