#include "evidence/timelines/database.h"

#include <sqlite3.h>

#include "core/error.h"
#include "core/units.h"

namespace flatout::evidence {
namespace {

constexpr int64_t kMostDatabaseBytes = 32768 * kMegabyte;

std::string read_only_uri(const std::filesystem::path& path) {
  std::string uri = "file:";
  for (const unsigned char byte : std::filesystem::absolute(path).lexically_normal().string())
    uri += byte == '/' ? "/" : fmt::format("%{:02x}", byte);
  return uri + "?immutable=1";
}

}  // namespace

bool Database::Row::has(int column) const {
  return sqlite3_column_type(statement_, column) != SQLITE_NULL;
}

int64_t Database::Row::operator[](int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Database::Row::text(int column) const {
  const void* bytes = sqlite3_column_blob(statement_, column);
  if (bytes == nullptr) return "";
  return {static_cast<const char*>(bytes),
          static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(const std::filesystem::path& path) : handle_(nullptr, sqlite3_close) {
  if (std::filesystem::file_size(path) > kMostDatabaseBytes) {
    throw Error("is over {}, the most that is read of its kind", format_bytes(kMostDatabaseBytes));
  }
  sqlite3* handle = nullptr;
  const int status =
      sqlite3_open_v2(read_only_uri(std::filesystem::canonical(path)).c_str(), &handle,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  if (status != SQLITE_OK) throw Error("cannot be opened: {}", sqlite3_errstr(status));
  // Only stored rows: a view or a virtual table could compute without end.
  query("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0",
        [&](Row row) { tables_.emplace(row.text(0)); });
}

void Database::each_row(const std::string& table, const std::vector<std::string>& columns,
                        const std::function<void(Row)>& take) const {
  if (!has_table(table)) return;
  std::set<std::string, std::less<>> present;
  query("PRAGMA table_info(" + table + ")", [&](Row row) { present.emplace(row.text(1)); });
  std::string list;
  for (const std::string& column : columns)
    list += (list.empty() ? "" : ",") + (present.contains(column) ? '"' + column + '"' : "NULL");
  query("SELECT " + list + " FROM " + table, take);
}

void Database::query(const std::string& sql, const std::function<void(Row)>& take) const {
  sqlite3_stmt* prepared = nullptr;
  int status = sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &prepared, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  if (status == SQLITE_OK) {
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW) take(Row(prepared));
  }
  if (status != SQLITE_DONE)
    throw Error("is cut short or damaged: {}", sqlite3_errmsg(handle_.get()));
}

}  // namespace flatout::evidence
