#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace flatout::evidence {

// An SQLite file, which is neither changed nor locked, and gets no files beside it.
class Database {
 public:
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    bool has(int column) const;
    // 0 and "" where it has none.
    int64_t operator[](int column) const;
    std::string_view text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // Throws Error, as `each_row` does.
  explicit Database(const std::filesystem::path& path);

  bool has_table(const std::string& name) const { return tables_.contains(name); }
  // Profilers leave out empty tables, and add columns from version to version. A missing table
  // has no rows, and a missing column no values.
  void each_row(const std::string& table, const std::vector<std::string>& columns,
                const std::function<void(Row)>& take) const;

 private:
  void query(const std::string& sql, const std::function<void(Row)>& take) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::set<std::string> tables_;
};

}  // namespace flatout::evidence
