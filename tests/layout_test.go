package tests

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/siftkv/siftkv/"

// layers is the table in docs/architecture.md. A package may import its own layer
// and those below it.
var layers = [][]string{
	{"cmd", "examples"},
	{"kv"},
	{"kv/internal/commit"},
	{"kv/internal/compaction"},
	{"kv/internal/version"},
	{"sstable", "memtable", "wal", "filterblock", "manifest", "kv/internal/filepool"},
	// These two are test and benchmark helpers, built on the next layer.
	{"internal/faultfs", "internal/filterbench"},
	{"entry", "filter", "vfs"},
	{"internal"},
}

// layerOf goes by the longest folder that a package is in.
func layerOf(t *testing.T, pkg string) int {
	for dir := pkg; dir != "."; dir = filepath.ToSlash(filepath.Dir(dir)) {
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, dir) }); i >= 0 {
			return i
		}
	}
	t.Fatalf("%s is in no layer", pkg)
	return 0
}

// eachSourceFile visits the module's Go files, but for tests.
func eachSourceFile(t *testing.T, visit func(pkg string, file *ast.File)) {
	must(t, filepath.WalkDir("..", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && slices.Contains([]string{".git", "benchmarks", "tests", "testdata"}, d.Name()) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			visit(strings.TrimPrefix(filepath.ToSlash(filepath.Dir(path)), "../"), file)
		}
		return err
	}))
}

// ownImports returns the module's packages that a file imports.
func ownImports(file *ast.File) (packages []string) {
	for _, spec := range file.Imports {
		if pkg, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ok {
			packages = append(packages, pkg)
		}
	}
	return packages
}

func TestImportsRunOnlyDownTheLayers(t *testing.T) {
	imports := 0
	eachSourceFile(t, func(pkg string, file *ast.File) {
		for _, imported := range ownImports(file) {
			imports++
			if layerOf(t, imported) < layerOf(t, pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
	})
	if imports < 100 {
		t.Errorf("only %d imports were checked", imports)
	}
}

// Otherwise a program outside the module could not call them.
func TestPublicFunctionsNameNoInternalType(t *testing.T) {
	eachSourceFile(t, func(pkg string, file *ast.File) {
		if strings.Contains(pkg, "internal") {
			return
		}
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if !ok || !f.Name.IsExported() {
				continue
			}
			ast.Inspect(f.Type, func(n ast.Node) bool {
				for _, imported := range ownImports(file) {
					if name, ok := n.(*ast.SelectorExpr); ok && strings.Contains(imported, "internal/") && name.X.(*ast.Ident).Name == filepath.Base(imported) {
						t.Errorf("%s.%s takes or returns a type of %s", pkg, f.Name, imported)
					}
				}
				return true
			})
		}
	})
}
