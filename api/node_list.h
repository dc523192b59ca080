#pragma once

#include <string>
#include <vector>

namespace npuc {

// The file of `--keep-dtype`: one name on each line. A comment starts at a '#' that begins the line or
// follows a space, since names may hold one too. A name that this would cut goes in double quotes.

std::vector<std::string> readNodeList(const std::string &path);
void writeNodeList(const std::string &path, const std::string &heading,
                   const std::vector<std::string> &names);

} // namespace npuc
