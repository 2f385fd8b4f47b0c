package spec

import (
	"errors"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size in bytes of the largest file that Parse takes.
const MaxSize = 256 << 10

const (
	maxDepth  = 32
	maxTokens = 20_000
	// maxKeyLength is YAML's own limit.
	maxKeyLength = 1024
	// maxValues counts an alias as all that it stands for.
	maxValues = 2_500
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readDocument turns a file into the tree of its only document.
func readDocument(file []byte) (*node, error) {
	if len(file) > MaxSize {
		return nil, fileStart.refuse("the file is larger than %d KiB", MaxSize>>10)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), file)
	if err != nil {
		return nil, fileStart.refuse("the file is not text: %v", err)
	}
	tokens, err := onlyDocument(lexer.Tokenize(lineEnds.Replace(string(text))))
	if err != nil {
		return nil, err
	}
	if err := checkTokens(tokens); err != nil {
		return nil, err
	}
	// Repeated keys are left to the decoder, which reports them along with everything else.
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, syntaxProblem(err)
	}
	return newTreeBuilder().build(parsed.Docs[0].Body)
}

// onlyDocument drops comments, directives and document markers, and refuses a second document.
func onlyDocument(tokens token.Tokens) (token.Tokens, error) {
	var content token.Tokens
	var directiveLine int
	var ended bool
	for _, t := range tokens {
		switch at := positionOf(t); {
		case t.Type == token.DirectiveType && len(content) == 0:
			directiveLine = at.line
		case t.Type == token.CommentType || at.line == directiveLine:
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			ended = len(content) > 0
		case ended:
			return nil, at.refuse("a second document starts here; a file describes one cluster")
		default:
			content = append(content, t)
		}
	}
	if len(content) == 0 {
		return nil, fileStart.refuse("the file is empty; it needs at least a list of pools")
	}
	return content, nil
}

// checkTokens refuses what would keep the parser busy for long, or what it would explain badly.
func checkTokens(tokens token.Tokens) error {
	brackets := 0
	for i, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		}
		switch {
		case brackets > maxDepth:
			return tooDeep(positionOf(t))
		case i == maxTokens:
			return positionOf(t).refuse("the file has more than %d keys, values and punctuation marks", maxTokens)
		case len(t.Value) > maxKeyLength && t.NextType() == token.MappingValueType:
			return positionOf(t).refuse("this key is longer than %d characters", maxKeyLength)
		case t.Type == token.StringType && strings.HasPrefix(t.Value, "//"):
			return positionOf(t).refuse("a comment starts with #, not //")
		case t.Type == token.StringType && strings.Contains(t.Value, "\u00a0"):
			return positionOf(t).refuse("this has a no-break space, as text copied from a web page may; type a plain space")
		}
	}
	return nil
}

func syntaxProblem(err error) error {
	at, message := fileStart, err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		at, message = positionOf(syntax.GetToken()), syntax.GetMessage()
	}
	// The message may repeat the user's text.
	quoted := strconv.Quote(message)
	return at.refuse("not valid YAML or JSON: %s", strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`))
}

func tooDeep(at position) error { return at.refuse("nested more than %d levels deep", maxDepth) }

func positionOf(t *token.Token) position {
	if t == nil || t.Position == nil {
		return fileStart
	}
	return position{t.Position.Line, t.Position.Column}
}
